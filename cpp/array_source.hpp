// A source over arrays in memory, of any real type, strides and byte order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "driver.hpp"

namespace sigmafit {

/// How one value is stored.
struct Encoding {
  enum class Kind : std::uint8_t { floating, signed_integer, unsigned_integer };

  Kind kind = Kind::floating;
  std::size_t bytes = sizeof(double);
  bool swapped = false;
  Quantity quantity = Quantity::number;
  DD tick{1, 0};            ///< for times: nanoseconds per unit,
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
};

class ArraySource : public Source {
 public:
  /// The arrays' columns, in order, are the predictors, the targets and perhaps the weights.
  ArraySource(std::vector<Array> arrays, std::size_t rows, std::size_t predictors, bool weighted);

  [[nodiscard]] const Layout& layout() const override { return layout_; }
  [[nodiscard]] std::optional<std::size_t> rows() const override { return rows_; }
  std::size_t plan(std::size_t products_per_row) override;
  bool claim(Piece& piece) override;
  [[nodiscard]] std::uint64_t progress() const override { return claimed_rows_; }
  std::unique_ptr<Reader> reader() override;

 private:
  class ArrayReader;

  std::vector<Array> arrays_;
  std::size_t rows_;
  Layout layout_;
  std::size_t block_rows_ = 0, piece_rows_ = 0, claimed_rows_ = 0;
};

}  // namespace sigmafit
