// Adds each row to its own line's sums, where it lies; see line_cell.hpp.
#pragma once

#include "base/vector.hpp"
#include "kernels/members/line_cell.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

inline double largest_magnitude(const double* values, std::size_t rows) {
  Vec older{};
  Vec newer{};
  for_each_vector(rows, [&](std::size_t row, std::size_t count) SIGMAFIT_LAMBDA {
    const Vec size = magnitude(load(values + row, count, 0));
    const Vec largest = size > older ? size : older;
    older = newer;
    newer = largest;
  });
  return reduce(greater(older, newer), [](Vec a, Vec b) { return greater(a, b); });
}

inline bool find_distances(Column column, std::size_t rows, double base, double* distances) {
  Mask<Vec> is_rounded{};
  for_each_vector(rows, [&](std::size_t row, std::size_t count) SIGMAFIT_LAMBDA {
    const VecPair high = two_sum(load(column.hi + row, count, base), splat(-base));
    const VecPair whole = two_sum(high.hi, load(column.lo + row, count, 0));
    is_rounded |= magnitude(high.lo) + magnitude(whole.lo) > 0;
    // An infinite value must not pass for a missing one, whatever its low word is.
    store(distances + row, count, high.hi * 0 == 0 ? whole.hi : high.hi);
  });
  return !any(is_rounded);
}

inline std::size_t find_misfits(const LineRows& rows, double least_x, double least_y,
                                std::uint32_t* misfits) {
  std::size_t found = 0;
  for_each_vector(rows.count, [&](std::size_t row, std::size_t count) SIGMAFIT_LAMBDA {
    const auto fits = [&](const double* values, double least) SIGMAFIT_LAMBDA {
      const Vec size = magnitude(load(values + row, count, 0));
      return (size >= least) | (size == 0);
    };
    // All bits set are a NaN.
    const Vec marks = __builtin_bit_cast(Vec, ~(fits(rows.x, least_x) & fits(rows.y, least_y)));
    for (unsigned left = nan_lanes(marks); left != 0; left &= left - 1)
      misfits[found++] = static_cast<std::uint32_t>(row) + __builtin_ctz(left);
  });
  return found;
}

SIGMAFIT_INLINE void add_steps(std::uint64_t* words, ShortVec offset_value) {
  using Words = std::uint64_t __attribute__((vector_size(sizeof(ShortVec))));
  const Words sum = load<Words>(words) + __builtin_bit_cast(Words, offset_value);
  __builtin_memcpy(words, &sum, sizeof sum);
}

/// Each step is taken for all the rows, since the CPU cannot look far enough ahead to overlap them.
template <std::size_t Count>
SIGMAFIT_INLINE void add_to_cells(const double* x, const double* y, const LineOffsets& offsets,
                                  LineCell* const (&cells)[Count]) {
  constexpr double signs[] = {1, 1, -1, -1};
  constexpr double takes_y[2][4] = {{0, 1, 0, 1}, {0, 1, 1, 0}};
  const auto for_rows = [](auto step) SIGMAFIT_LAMBDA {
#pragma GCC unroll 8
    for (std::size_t r = 0; r < Count; ++r) step(r);
  };
#pragma GCC unroll 2
  for (std::size_t k = 0; k < 4; k += sizeof(ShortVec) / sizeof(double)) {
    const auto at = [k](const double* four) SIGMAFIT_LAMBDA { return load<ShortVec>(four + k); };
    const auto factor = [&](std::size_t side, std::size_t r) SIGMAFIT_LAMBDA {
      return at(takes_y[side]) != 0 ? y[r] - ShortVec{} : x[r] - ShortVec{};
    };
    Pair<ShortVec> rest[Count];
    for_rows([&](std::size_t r) SIGMAFIT_LAMBDA {
      const ShortVec value = factor(0, r);
      rest[r] = two_product(value, factor(1, r));
      add_steps(cells[r]->values + k,
                at(offsets.values) + ordered_sum(at(offsets.above_values), value).lo);
      const ShortVec greatest = greater(at(cells[r]->greatest), value * at(signs));
      __builtin_memcpy(cells[r]->greatest + k, &greatest, sizeof greatest);
    });
    for_rows([&](std::size_t r) SIGMAFIT_LAMBDA {
      const Pair<ShortVec> high = ordered_sum(at(offsets.products[0]), rest[r].hi);
      add_steps(cells[r]->products[0] + k, high.hi);
      rest[r].hi = at(offsets.products[1]) + high.lo;
    });
    for_rows([&](std::size_t r) SIGMAFIT_LAMBDA { rest[r] = ordered_sum(rest[r].hi, rest[r].lo); });
    for_rows([&](std::size_t r) SIGMAFIT_LAMBDA {
      add_steps(cells[r]->products[1] + k, rest[r].hi);
      add_steps(cells[r]->products[2] + k, at(offsets.products[2]) + rest[r].lo);
    });
  }
}

/// Returns whether a cell is full.
template <std::size_t Count>
SIGMAFIT_INLINE bool add_line_rows(const LineJob& job, std::size_t first) {
  std::uint32_t ids[Count];
  LineCell* cells[Count];
  std::uint32_t counts = 0;
  for (std::size_t r = 0; r < Count; ++r) ids[r] = job.ids[first + r];
  for (std::size_t r = 0; r < Count; ++r) {
    counts |= ++job.counts[ids[r]];
    cells[r] = job.cells + ids[r];
  }
  add_to_cells(job.rows.x + first, job.rows.y + first, job.offsets, cells);
  return counts >= LineCell::full;
}

inline std::size_t add_to_lines(const LineJob& shared_job, std::size_t row) {
  constexpr std::size_t together = LineCell::rows_together;
  constexpr std::size_t rows_ahead = 16;
  const LineJob job = shared_job;
  for (; row + rows_ahead + together <= job.rows.count; row += together) {
    for (std::size_t j = 0; j < job.upcoming.count; ++j) {
      const MemorySpan span = job.upcoming.spans[j];
      __builtin_prefetch(span.start + lesser(span.bytes, row * sizeof(double)), 0, 2);
    }
    for (std::size_t r = 0; job.outgrows_cache && r < together; ++r)
      job.cells[job.ids[row + rows_ahead + r]].prefetch();
    if (add_line_rows<together>(job, row)) return row + together;
  }
  for (; row < job.rows.count; ++row) {
    if (add_line_rows<1>(job, row)) return row + 1;
  }
  return row;
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
