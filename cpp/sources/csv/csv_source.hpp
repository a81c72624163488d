// A source over delimited text, whose layout is known. No table is built.
#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "pass/driver.hpp"
#include "pass/turns.hpp"
#include "sources/csv/cell.hpp"
#include "sources/csv/records.hpp"

namespace sigmafit {

/// Part of a file, which threads read side by side. It is never mapped: a mapped file that
/// shrinks kills the process.
struct FileRange {
  int descriptor;
  std::uint64_t begin, end;
};

/// Returns as many bytes as are asked for, and fewer only at the end. They must stay where they
/// are for as long as the view is held.
using Stream = std::function<std::shared_ptr<std::string_view>(std::size_t)>;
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
  /// If set, it is shown the first records that are not ASCII, and says how to recode the keys.
  std::function<Recode(std::string_view)> find_recoding;
};

/// Text that cannot be read or fitted. Long texts are cut short.
struct BadText : Fault {
  explicit BadText(TextProblem problem) : problem(problem) {}

  TextProblem problem;
  BadValue::Problem value_problem{};  ///< for `bad_value`
  std::size_t expression = 0;         ///< likewise
  std::uint64_t line = 0;
  std::uint64_t offset = 0;  ///< of the record, from the source's first byte
  std::size_t field = 0;     ///< for `width`, how many there are
  std::string cell, record;
};

/// What a pass has seen besides its rows. Each list holds only the first few.
struct CsvNotes {
  std::uint64_t next_line = 0;
  std::uint64_t passed_over_count = 0;
  std::vector<std::uint64_t> passed_over;
  std::vector<std::pair<std::uint64_t, std::string>> totals;  ///< each one's line and text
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

  [[nodiscard]] const CsvNotes& notes() const { return relay_.notes; }

 private:
  class CsvReader;

  /// What each piece hands to the next.
  struct Relay {
    std::uint64_t row = 0, offset = 0;
    std::string unfinished;
    CsvNotes notes;
    std::optional<Recode> recode;  ///< once a text that is not ASCII has shown the encoding
  };

  Bytes bytes_;
  CsvTable table_;
  Layout layout_;
  std::size_t piece_bytes_;
  std::uint64_t claimed_bytes_ = 0;
  bool exhausted_ = false;

  Turns turns_;
  Relay relay_;
};

}  // namespace sigmafit
