// The sums of a line in fixed point. They are exact, so the order of the rows does not matter.
//
// A column's values are 0, or from 2^-24 to 1 times its unit. They are then multiples of 2^-76
// units, and fit two words; their products fit three. Adding a word's offset to a number rounds it
// to that word's step, and leaves the count of steps in the lowest bits, which add as integers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/column.hpp"

namespace sigmafit {

struct alignas(32) LineCell {
  static constexpr double least_value = 0x1p-24;
  static constexpr unsigned value_bits = 38, product_bits = 51;  ///< from word to word
  /// A word has room for the steps of fewer than twice this many rows.
  static constexpr std::uint32_t full = 2048;
  static constexpr std::size_t rows_together = 4;  ///< that are added between looks at the counts

  [[gnu::always_inline]] void prefetch() const {
    __builtin_prefetch(products[0]);
    __builtin_prefetch(products[2]);
    __builtin_prefetch(greatest);
  }

  std::uint64_t products[3][4];  ///< from the highest word down: xx, yy, xy and xy again
  std::uint64_t values[4];       ///< the high words of x and y, then their low words
  double greatest[4];            ///< of x, y, -x and -y
};

struct LineOffsets {
  double products[3][4];
  double values[4];
  double above_values[4];  ///< rounds to the part that higher words hold
};

struct LineRows {
  const double *x, *y;
  std::size_t count;
};

/// Row i is for cell ids[i].
struct LineJob {
  LineRows rows;
  const std::uint32_t* ids;
  LineOffsets offsets;
  LineCell* cells;
  std::uint32_t* counts;  ///< of each cell's rows
  bool outgrows_cache;
  Upcoming upcoming;
};

}  // namespace sigmafit
