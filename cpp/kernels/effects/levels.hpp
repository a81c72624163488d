// Sums per level, in two steps: any thread turns columns into rows, and one adds those in order.
#pragma once

#include "kernels/effects/sweeps.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

inline void to_rows(const double* const* columns, std::size_t width, std::size_t rows,
                    double* output) {
  const std::size_t stride = tally_stride(width);
  for (std::size_t row = 0; row < rows; row += lanes) {
    const std::size_t used = lesser(lanes, rows - row);
    // From the last, since a vector that is wider than the rest of its row runs into the next.
    for (std::size_t m = (stride - 1) / lanes * lanes; m < stride; m -= lanes) {
      Vec square[lanes];
#pragma GCC unroll 8
      for (std::size_t k = 0; k < lanes; ++k)
        square[k] = m + k < width && columns[m + k] ? load(columns[m + k] + row, used, 0) : Vec{};
      transpose(square);
#pragma GCC unroll 8
      for (std::size_t k = 0; k < lanes; ++k) store(output + (row + k) * stride + m, square[k]);
    }
  }
}

template <std::size_t Parts, bool IsPlain>
SIGMAFIT_INLINE void add_rows_from(const LevelsJob job, std::size_t lane) {
  constexpr std::size_t ahead = 12;
  const std::size_t stride = job.stride;
  ShortVec scale[Parts];
  ShortPair origin[Parts];
  for_each_part<Parts>([&](std::size_t p, std::size_t m) SIGMAFIT_LAMBDA {
    scale[p] = load<ShortVec>(job.scales + lane + m);
    origin[p] = load_pair(job.origins + lane + m, stride);
  });
  for (std::size_t i = 0; i < job.rows; ++i) {
    ShortPair z[Parts];
    for_each_part<Parts>([&](std::size_t p, std::size_t m) SIGMAFIT_LAMBDA {
      const std::size_t place = i * stride + lane + m;
      z[p] = two_sum(load<ShortVec>(job.high + place) * scale[p], -origin[p].hi);
      z[p].lo -= origin[p].lo;
      if constexpr (IsPlain) return;
      if (job.low) z[p].lo += load<ShortVec>(job.low + place) * scale[p];
      const double weight = (job.weights ? job.weights[i] : 1) * job.weight_scale;
      z[p] = loose_product(two_sum(z[p].hi, z[p].lo), spread(widened(weight)));
    });
    for (std::size_t t = 0; t < job.table_count; ++t) {
      const std::uint32_t* const levels = job.tables[t].cells;
      double* const sums = job.tables[t].sums;
      const double* const later =
          sums + 2 * stride * levels[lesser(i + ahead, job.rows - 1)] + lane;
      __builtin_prefetch(later, 1);
      __builtin_prefetch(later + stride, 1);
      for_each_part<Parts>([&](std::size_t p, std::size_t m) SIGMAFIT_LAMBDA {
        add_to_cell(sums + 2 * stride * levels[i] + lane + m, stride, z[p]);
      });
    }
  }
}

inline void add_rows(const LevelsJob& job) {
  for_each_eight(job.stride, [&](auto run, std::size_t lane) SIGMAFIT_LAMBDA {
    if (job.low || job.weights || job.weight_scale != 1) {
      add_rows_from<run.parts, false>(job, lane);
    } else {
      add_rows_from<run.parts, true>(job, lane);
    }
  });
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
