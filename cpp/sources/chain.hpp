// Files or batches as one source, whose rows are numbered across them.
#pragma once

#include <atomic>
#include <deque>

#include "pass/driver.hpp"
#include "pass/turns.hpp"

namespace sigmafit {

/// Parts are fetched as their pieces are claimed, so threads work on small ones side by side.
class Chain : public Source {
 public:
  /// Gives the next part, or null after the last. It is told how many parts are done with, and
  /// must keep the others alive.
  using NextPart = std::function<Source*(std::size_t finished)>;

  /// `rows` is the total, where that is known.
  Chain(Source& first, NextPart next, std::optional<std::size_t> rows);

  [[nodiscard]] const Layout& layout() const override { return layout_; }
  [[nodiscard]] Layout final_layout() const override { return merged_; }
  [[nodiscard]] std::optional<std::size_t> rows() const override { return rows_; }
  std::size_t plan(std::size_t products_per_row) override;
  bool claim(Piece& piece) override;
  /// Within the newest part.
  [[nodiscard]] std::uint64_t progress() const override { return progress_; }
  std::unique_ptr<Reader> reader() override;

 private:
  class ChainReader;

  struct Part {
    Part(Source& source, std::size_t number) : source(source), number(number) {}

    Source& source;
    std::size_t number, claimed = 0;
    std::atomic<std::size_t> read = 0;  ///< pieces
    std::uint64_t first_row = 0;
  };
  struct PartPiece {
    Part& part;
    Piece piece;
  };

  bool fetch_part();

  NextPart next_;
  std::optional<std::size_t> rows_;
  Layout layout_, merged_;
  std::size_t products_per_row_ = 1;
  std::deque<Part> parts_;
  std::uint64_t progress_ = 0;

  Turns turns_;
  std::uint64_t opened_rows_ = 0;
};

}  // namespace sigmafit
