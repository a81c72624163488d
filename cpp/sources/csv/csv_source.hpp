// A source over delimited text, whose layout is known. No table is built.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <variant>
#include <vector>

#include "pass/driver.hpp"
#include "sources/csv/cell.hpp"
#include "sources/csv/records.hpp"

namespace sigmafit {

/// Part of a file, which threads read side by side. It is never mapped: a mapped file that
/// shrinks kills the process.
struct FileRange {
  int descriptor;
  std::uint64_t begin, end;
};

/// Returns as many bytes as are asked for, and fewer only at the end.
using Stream = std::function<std::string(std::size_t)>;
using Bytes = std::variant<FileRange, Stream>;

struct CsvColumn {
  std::size_t field;
  CellFormat format;
};

struct CsvTable {
  Dialect dialect;
  RowShape shape;
  std::uint64_t first_line;
  std::vector<CsvColumn> columns;  ///< the predictors, the targets and perhaps the weights
  std::size_t predictors;
  bool weighted;
  std::vector<CsvColumn> keys;  ///< read as text, unless their format is a time's
};

/// Text that cannot be read or fitted. Long texts are cut short.
struct BadText : std::exception {
  BadText(const char* problem, std::uint64_t line, std::size_t field, std::string_view cell,
          std::string_view record)
      : problem(problem),
        line(line),
        field(field),
        cell(cell.substr(0, 200)),
        record(record.substr(0, 2000)) {}
  [[nodiscard]] const char* what() const noexcept override { return problem; }

  const char* problem;  ///< a BadValue's, a Flaw's, "text" or "shrank"
  std::uint64_t line;
  std::size_t field;  ///< for "width", how many there are
  std::string cell, record;
};

/// Pieces are fixed stretches of bytes. A thread guesses where its piece's first whole record
/// starts and indexes the rest at once. Then, in turn, it takes over the unfinished record of the
/// piece before, which proves the guess or has it index again, and learns its row and line numbers.
class CsvSource : public Source {
 public:
  /// `piece_bytes` of 0 chooses a size.
  CsvSource(Bytes bytes, CsvTable table, std::size_t piece_bytes);

  [[nodiscard]] const Layout& layout() const override { return layout_; }
  std::size_t plan(std::size_t products_per_row) override;
  bool claim(Piece& piece) override;
  [[nodiscard]] std::uint64_t progress() const override { return claimed_bytes_; }
  std::unique_ptr<Reader> reader() override;

  /// After a pass, the number of the line after the last.
  [[nodiscard]] std::uint64_t next_line() const { return relay_.line; }

 private:
  class CsvReader;

  /// What each piece hands to the next.
  struct Relay {
    std::size_t piece = 0;
    std::uint64_t row = 0, line = 0;
    std::string unfinished;
    bool broken = false;  ///< an earlier piece failed, so there is nothing to hand on
  };

  Bytes bytes_;
  CsvTable table_;
  Layout layout_;
  std::size_t piece_bytes_;
  std::uint64_t claimed_bytes_ = 0;
  bool exhausted_ = false;

  std::mutex relay_mutex_;
  std::condition_variable relay_moved_;
  Relay relay_;
};

}  // namespace sigmafit
