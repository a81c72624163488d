// Columns in memory, of any real type, strides and byte order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "pass/block.hpp"
#include "sources/short_texts.hpp"

namespace sigmafit {

/// How one value is stored.
struct Encoding {
  enum class Kind : std::uint8_t {
    floating,
    signed_integer,
    unsigned_integer,
    bit,
    decimal,
    interval,  ///< Arrow's months, days and nanoseconds, with no months
    nothing,   ///< always missing
  };

  Kind kind = Kind::floating;
  std::size_t bytes = sizeof(double);
  bool swapped = false;
  Quantity quantity = Quantity::number;
  DD tick{1, 0};  ///< for decimals, the unit; for times, nanoseconds per unit
  /// Where either is not 0, a time is `value * months + offset` months since 1970, or so many days.
  std::int64_t months = 0, days = 0, offset = 0;
  bool has_infinity = false;  ///< whether the greatest integer, and its negative, stand for that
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

  void skip(std::size_t rows) {
    values.start = values.at(rows, 0);
    mask.start = mask.at(rows, 0);
    first_bit += rows;
  }
};

/// Texts if it can read them, else entries of its dictionary if it has one, else numbers.
struct KeyArray {
  /// A missing text gets no data. Texts may be written to `storage`.
  using ReadTexts = std::function<void(std::size_t first, std::size_t rows, std::string_view* texts,
                                       std::string& storage)>;

  Array numbers;
  ReadTexts read_texts;
  std::shared_ptr<const Dictionary> dictionary;
  std::size_t first_text = 0;
  ReadShortTexts read_short_texts{};  ///< optional, beside `read_texts`

  void skip(std::size_t rows) {
    numbers.skip(rows);
    first_text += rows;
  }
};

/// Some rows of a column that may serve as values or as keys.
struct Chunk {
  KeyArray contents;
  std::size_t rows = 0;
  std::vector<std::shared_ptr<const void>> owners;
};

/// Rows in memory. The arrays' columns are the predictors, the targets and perhaps the weights.
struct Segment {
  std::vector<Array> arrays;
  std::vector<KeyArray> keys;
  std::size_t rows = 0;
};

/// A column of a segment that continues in further chunks.
struct ChunkedPlace {
  bool is_key;
  std::size_t place;
  std::span<const Chunk> chunks;  ///< all of them, and none empty
};

/// Cuts rows wherever one of their chunked columns has a boundary.
std::vector<Segment> cut_at_chunks(Segment whole, std::vector<ChunkedPlace> chunked);

}  // namespace sigmafit
