// Reads stored columns in squares of `lanes` by `lanes` values, whichever way they lie in memory.
#pragma once

#include "kernels/convert/convert.hpp"
#include "kernels/stored/entry.hpp"
#include "kernels/sums/prefetch.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

SIGMAFIT_INLINE std::ptrdiff_t value_bytes(const StoredColumn& column) {
  return column.is_float32 ? sizeof(float) : sizeof(double);
}

SIGMAFIT_INLINE const char* address_of(const StoredColumn& column, std::size_t row) {
  return column.start + static_cast<std::ptrdiff_t>(row) * column.step;
}

/// Whether each row holds b's value right after a's.
SIGMAFIT_INLINE bool follows(const StoredColumn& b, const StoredColumn& a) {
  return b.start == a.start + value_bytes(a) && b.step == a.step && b.is_float32 == a.is_float32;
}

/// What differs from one lane of a vector to the next.
enum class Across : std::uint8_t { columns, rows };

/// Up to `lanes` columns. Any lanes beyond them read as 0, or as the last column.
class ColumnSet {
 public:
  /// The set of this number, among `count` columns.
  ColumnSet(const StoredColumn* columns, std::size_t count, std::size_t number)
      : columns_(columns + number * lanes), size_(lesser(lanes, count - number * lanes)) {}

  [[nodiscard]] std::size_t size() const { return size_; }

  [[nodiscard]] SIGMAFIT_INLINE Vec row(std::size_t i) const {
    return from_lanes([&](std::size_t lane) SIGMAFIT_LAMBDA {
      const StoredColumn& own = column(lane);
      return own.is_float32 ? load<float>(address_of(own, i)) : load<double>(address_of(own, i));
    });
  }

  /// Calls body(row - first, square, its number of rows). The last row fills a short square up.
  template <Across Lanes, class Body>
  SIGMAFIT_INLINE void for_each_square(std::size_t first, std::size_t rows, Body body) const {
    std::size_t done = 0;
    const StoredColumn lead = columns_[0];
    const char* next_row = address_of(lead, first);
    const auto take_row = [&]() SIGMAFIT_LAMBDA { return (next_row += lead.step) - lead.step; };
    const auto read_all = [&](Across found, auto read) SIGMAFIT_LAMBDA {
      for (; done + lanes <= rows; done += lanes) {
        Vec square[lanes];
#pragma GCC unroll 8
        for (std::size_t k = 0; k < lanes; ++k) square[k] = read(first + done, k);
        if (found != Lanes) transpose(square);
        body(done, square, lanes);
      }
    };
    bool are_adjacent = size_ > 1;
    bool are_contiguous = true;
    const char* starts[lanes];
    for (std::size_t k = 0; k < lanes; ++k) {
      const StoredColumn& own = column(k);
      starts[k] = own.start;
      are_adjacent &= k == 0 || k >= size_ || follows(own, columns_[k - 1]);
      are_contiguous &= own.step == value_bytes(own) && own.is_float32 == lead.is_float32;
    }
    const auto read_as = [&]<class T>(T) SIGMAFIT_LAMBDA {
      if (are_contiguous) {
        read_all(Across::rows, [&](std::size_t i, std::size_t k) SIGMAFIT_LAMBDA {
          return load_converted<T>(starts[k] + i * sizeof(T));
        });
      } else if (are_adjacent && size_ == lanes) {
        read_all(Across::columns, [&](std::size_t, std::size_t)
                                      SIGMAFIT_LAMBDA { return load_converted<T>(take_row()); });
      } else if (are_adjacent && sizeof(T) == sizeof(double)) {
        read_all(Across::columns, [&, size = size_](std::size_t, std::size_t) SIGMAFIT_LAMBDA {
          return load_first(reinterpret_cast<const double*>(take_row()), size, Vec{});
        });
      }
    };
    lead.is_float32 ? read_as(float{}) : read_as(double{});
    for (; done < rows; done += lanes) {
      Vec square[lanes];
#pragma GCC unroll 8
      for (std::size_t k = 0; k < lanes; ++k) square[k] = row(first + lesser(done + k, rows - 1));
      if (Lanes == Across::rows) transpose(square);
      body(done, square, lesser(lanes, rows - done));
    }
  }

 private:
  [[nodiscard]] SIGMAFIT_INLINE const StoredColumn& column(std::size_t lane) const {
    return columns_[lesser(lane, size_ - 1)];
  }

  const StoredColumn* columns_;
  std::size_t size_;
};

/// The memory of some rows of some columns, as far as `capacity` spans can say it.
inline Upcoming memory_of(const StoredColumn* columns, std::size_t count, std::size_t first,
                          std::size_t rows, MemorySpan* spans, std::size_t capacity) {
  std::size_t found = 0;
  for (std::size_t j = 0, end = 1; j < count && found < capacity && rows > 0; j = end++) {
    while (end < count && follows(columns[end], columns[end - 1])) ++end;
    const std::size_t width = (end - j) * static_cast<std::size_t>(value_bytes(columns[j]));
    const auto step = static_cast<std::size_t>(columns[j].step);
    if (step > 0 && step <= greater<std::size_t>(2 * width, 64)) {
      spans[found++] = {address_of(columns[j], first), rows * step};
    } else if (width >= 256) {
      for (std::size_t i = 0; i < rows && found < capacity; ++i)
        spans[found++] = {address_of(columns[j], first + i), width};
    }
  }
  return {spans, found};
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
