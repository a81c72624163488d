// A column of values, and what they are.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/lanes.hpp"

namespace sigmafit {

enum class Quantity : std::uint8_t {
  number,
  time_stamp,
  duration,
  unknown,  ///< every value is missing
};

/// Times are held as nanoseconds, which keeps them exact, and reported as seconds.
constexpr double nanoseconds_per_second = 1e9;

/// That is this mantissa times 2^30. Results keep the two apart.
constexpr double second_mantissa = nanoseconds_per_second * 0x1p-30;

struct ColumnType {
  Quantity quantity;
  double roundoff;  ///< the unit roundoff of the column's storage; 0 for integers and times

  [[nodiscard]] SIGMAFIT_INLINE bool is_time() const {
    return quantity == Quantity::time_stamp || quantity == Quantity::duration;
  }
  /// How many of its held units make one that is reported.
  [[nodiscard]] SIGMAFIT_INLINE double ticks() const {
    return is_time() ? nanoseconds_per_second : 1;
  }
};

/// Contiguous values. `lo` is null unless they need more than float64's 53 bits.
struct Column {
  const double* hi;
  const double* lo;
};

/// Floats where the caller keeps them, `step` bytes apart.
struct StoredColumn {
  const char* start;
  std::ptrdiff_t step;
  bool is_float32;
};

struct MemorySpan {
  const char* start;
  std::size_t bytes;
};

/// Memory that will be read next, to be fetched while the arithmetic runs.
struct Upcoming {
  const MemorySpan* spans;
  std::size_t count;
};

}  // namespace sigmafit
