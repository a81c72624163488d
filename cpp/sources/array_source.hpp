// A source over arrays in memory, of any real type, strides and byte order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/buffer.hpp"
#include "pass/driver.hpp"

namespace sigmafit {

/// How one value is stored.
struct Encoding {
  enum class Kind : std::uint8_t { floating, signed_integer, unsigned_integer, bit, decimal };

  Kind kind = Kind::floating;
  std::size_t bytes = sizeof(double);
  bool swapped = false;
  Quantity quantity = Quantity::number;
  DD tick{1, 0};            ///< for decimals, the unit; for times, nanoseconds per unit
  std::int64_t months = 0;  ///< or, where this is not 0, calendar months per unit
};

/// Strides are in bytes, and may be 0 or negative.
struct Grid {
  const char* start = nullptr;
  std::ptrdiff_t row_stride = 0, column_stride = 0;

  [[nodiscard]] const char* at(std::size_t row, std::size_t column) const {
    return start + static_cast<std::ptrdiff_t>(row) * row_stride +
           static_cast<std::ptrdiff_t>(column) * column_stride;
  }
};

struct Array {
  Grid values;
  Grid mask;  ///< optional: one byte per value, not 0 where it is missing
  std::size_t columns = 1;
  Encoding encoding;
  const std::uint8_t* validity = nullptr;  ///< optional, as in Arrow: a bit per row, 0 if missing
  std::size_t first_bit = 0;               ///< of that, and of values that are bits
};

/// Whole numbers, or texts. `text_at` gives no data for a missing one.
struct KeyArray {
  Array numbers;
  std::function<std::string_view(std::size_t row)> text_at;
};

/// Rows in memory. The arrays' columns are the predictors, the targets and perhaps the weights.
struct Segment {
  std::vector<Array> arrays;
  std::vector<KeyArray> keys;
  std::size_t rows = 0;
  std::shared_ptr<const void> owner;
};

/// Turns any range of a segment's rows into a Block.
class SegmentReader {
 public:
  /// The block is valid until the next call.
  Block& read(const Segment& segment, bool weighted, std::size_t first, std::size_t rows);

 private:
  Buffer<double> values_;
  Buffer<Column> columns_;
  std::vector<std::string_view> texts_;
  std::vector<KeyColumn> keys_;
  Block block_;
};

class ArraySource : public Source {
 public:
  /// Gives the next segment, of the same columns, or null after the last.
  using MoreSegments = std::function<std::shared_ptr<const Segment>()>;

  ArraySource(Segment segment, std::size_t predictors, bool weighted);

  /// Adds further segments. `rows` is the total, where that is known.
  void continue_with(MoreSegments more, std::optional<std::size_t> rows);

  /// Takes all further segments now, which suits those that are in memory anyway.
  void hold_all();

  [[nodiscard]] const Segment& segment() const { return first_; }
  [[nodiscard]] const Layout& layout() const override { return layout_; }
  [[nodiscard]] std::optional<std::size_t> rows() const override { return rows_; }
  std::size_t plan(std::size_t products_per_row) override;
  bool claim(Piece& piece) override;
  [[nodiscard]] bool can_rewind() const override { return !more_; }
  void rewind() override;
  [[nodiscard]] std::uint64_t progress() const override { return claimed_rows_; }
  std::unique_ptr<Reader> reader() override;

 private:
  class ArrayReader;

  Segment first_;
  MoreSegments more_;
  std::vector<std::shared_ptr<const Segment>> held_;
  std::size_t next_held_ = 0;
  std::optional<std::size_t> rows_;
  Layout layout_;
  std::size_t block_rows_ = 0, piece_rows_ = 0;

  std::shared_ptr<const Segment> current_;  ///< null while it is the first
  std::size_t claimed_in_segment_ = 0;
  std::uint64_t claimed_rows_ = 0;
};

}  // namespace sigmafit
