// A stretch of text, cut into records and fields.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/buffer.hpp"
#include "kernels/text/entry.hpp"

namespace sigmafit {

constexpr std::size_t max_columns = 100'000;
constexpr std::size_t max_record_bytes = std::size_t{8} << 20U;

struct Record {
  std::uint32_t start;  ///< the index of the field end before its first field
  std::size_t fields;
};

/// What a record must be like to count as a row.
struct RowShape {
  std::size_t width = 0;
  bool is_ragged = false;  ///< if so, a row may have any more fields
  /// The first field of values. If that is the very first, `#` can only start a comment.
  std::optional<std::size_t> value_field;
  std::optional<std::size_t> label_field;  ///< where a row would say that it is a total
  /// With empty ones at the end. Where the last column may be empty, one more is a split number.
  std::size_t most_fields = std::numeric_limits<std::size_t>::max();
};

enum class TextProblem : std::uint8_t {
  width,
  open_quote,
  quoted_rows,  ///< a quoted cell holds lines that would be rows without the quotes
  long_record,
  not_a_value,
  bad_value,
  shrank,
};

/// The first record that is neither a row nor nothing.
struct Flaw {
  TextProblem problem;
  Record record;
  std::size_t field;
};

class Records {
 public:
  explicit Records(Dialect dialect);

  /// Room for text, which discards what was there.
  char* allocate(std::size_t bytes);

  /// Indexes part of that text, which must start with a record.
  void scan(std::size_t begin, std::size_t end);

  /// Lists the whole records that are rows, up to the first flaw. Blank lines and comments are
  /// passed over.
  void find_rows(const RowShape& shape);

  /// Of whole records.
  [[nodiscard]] std::size_t count() const { return index_.record_count; }
  [[nodiscard]] Record record(std::size_t r) const;
  [[nodiscard]] Record record_from(std::uint32_t start) const;
  [[nodiscard]] std::string_view text_of(Record record) const;
  [[nodiscard]] std::string_view cell(std::uint32_t start, std::size_t field) const;

  /// Whether a text holds only separators, blanks and quotes.
  [[nodiscard]] bool is_blank(std::string_view text) const;

  /// The unfinished record at the end: its text, and its finished fields.
  [[nodiscard]] std::string_view tail() const;
  [[nodiscard]] Record tail_record() const;

  /// Terminators before a cell, or before the tail.
  [[nodiscard]] std::size_t lines_before(std::string_view cell) const;
  [[nodiscard]] std::size_t lines_before_record(std::size_t r) const;
  [[nodiscard]] std::size_t whole_lines() const { return lines_before_record(count()); }
  [[nodiscard]] std::string_view whole_text() const {
    return text_.substr(0, text_.size() - tail().size());
  }

  /// The numbers of the records that were passed over, and of rows whose label starts like "Total".
  [[nodiscard]] std::span<const std::uint32_t> passed_over() const { return passed_over_; }
  [[nodiscard]] std::span<const std::uint32_t> totals() const { return totals_; }

  [[nodiscard]] std::span<const std::uint32_t> rows() const { return rows_; }
  [[nodiscard]] const std::optional<Flaw>& flaw() const { return flaw_; }
  [[nodiscard]] Cells cells(std::size_t first_row, std::size_t count, std::size_t field) const {
    return {text_.data(), index_.ends, rows_.data() + first_row, count, field};
  }

 private:
  [[nodiscard]] std::uint32_t first_runaway_quote() const;
  [[nodiscard]] bool holds_rows(std::string_view text, const RowShape& shape) const;
  std::size_t take_usual_rows(std::uint32_t first, std::uint32_t limit, const RowShape& shape,
                              std::uint32_t* rows) const;
  [[nodiscard]] bool is_row(std::uint32_t r, const RowShape& shape);

  Dialect dialect_;
  std::array<bool, 256> is_filler_{};
  Buffer<char> storage_;
  char* allocated_ = nullptr;
  std::string_view text_;
  Buffer<std::int32_t> ends_;
  Buffer<std::uint32_t> records_, multiline_, row_storage_;
  FieldIndex index_{};
  std::span<const std::uint32_t> rows_;
  std::vector<std::uint32_t> passed_over_, totals_;
  std::optional<Flaw> flaw_;
};

}  // namespace sigmafit
