// Finds the absorbed factors whose levels each lie within one cluster.
#pragma once

#include <atomic>
#include <deque>

#include "fit/panel/rows.hpp"

namespace sigmafit {

/// For the rows of one target.
class Nesting {
 public:
  /// A factor needs no checking if a key is the same as one of its columns.
  Nesting(const PanelSums& sums, std::span<const std::optional<std::size_t>> same_as);

  /// One thread's access.
  class Checker {
   public:
    explicit Checker(Nesting& nesting);

    /// `marks` is NaN for a row that is not used.
    void check(const Block& block, const PanelRows& rows, const double* marks);

   private:
    Nesting& nesting_;
    std::vector<KeyCoder> coders_;
    Buffer<std::uint64_t> words_;
  };

  /// By factor, whether it is nested in any key.
  [[nodiscard]] std::vector<bool> take() const;

 private:
  struct Candidate {
    Candidate(std::size_t factor, std::size_t key, std::size_t levels)
        : factor(factor), key(key), clusters(levels) {}

    std::size_t factor, key;
    std::vector<std::atomic<std::uint64_t>> clusters;  ///< by level; 0 until a row has come
    std::atomic<bool> is_refuted = false;
  };

  std::vector<bool> known_;
  std::deque<Levels> levels_;
  std::deque<Candidate> candidates_;
};

}  // namespace sigmafit
