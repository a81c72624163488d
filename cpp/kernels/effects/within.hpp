// Takes the effects of each row's levels from its columns.
#pragma once

#include "kernels/effects/entry.hpp"
#include "kernels/formula/sparse.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

template <bool IsRounded>
void take_effects(const WithinJob job) {
  constexpr std::size_t ahead = 16;
  const std::size_t stride = job.stride;
  const auto take = [&](std::size_t row, std::size_t used) SIGMAFIT_LAMBDA {
    for (std::size_t m = 0; m <= job.columns; m += lanes) {
      const std::size_t width = lanes > 4 ? lesser(lanes, stride - m) : lanes;
      Vec hi[lanes] = {};
      Vec lo[lanes] = {};
      for (std::size_t f = 0; f < job.factors; ++f) {
#pragma GCC unroll 8
        for (std::size_t k = 0; k < lanes; ++k) {
          const double* const cell =
              job.effects[f] + 2 * stride * job.levels[f][row + lesser(k, used - 1)] + m;
          if constexpr (IsRounded) {
            hi[k] += load(cell, width, 0);
          } else {
            add_loosely(hi[k], lo[k], load(cell, width, 0), load(cell + stride, width, 0));
          }
        }
      }
      transpose(hi);
      transpose(lo);
#pragma GCC unroll 8
      for (std::size_t k = 0; k < lanes; ++k) {
        const std::size_t j = m + k - 1;
        if (j >= job.columns) continue;
        double* const output = job.output + 2 * j * job.output_stride + row;
        if constexpr (IsRounded) {
          store(output, used, load(job.input[j].hi + row, used, 0) - hi[k] * job.units[j]);
          continue;
        }
        VecPair x = job.input[j].hi ? load(job.input[j], row, used) : VecPair{};
        add_loosely(x.hi, x.lo, hi[k] * -job.units[j], lo[k] * -job.units[j]);
        x = two_sum(x.hi, x.lo);
        store(output, used, x.hi);
        store(output + job.output_stride, used, x.lo);
      }
    }
  };
  std::size_t row = 0;
  for (; row + ahead + lanes <= job.rows; row += lanes) {
    for (std::size_t f = 0; f < job.factors; ++f) {
      for (std::size_t k = 0; k < lanes; ++k) {
        const double* const cell = job.effects[f] + 2 * stride * job.levels[f][row + ahead + k];
        __builtin_prefetch(cell);
        if constexpr (!IsRounded) __builtin_prefetch(cell + stride);
      }
    }
    take(row, lanes);
  }
  for (; row < job.rows; row += lanes) take(row, lesser(lanes, job.rows - row));
}

inline void within(const WithinJob& job) {
  (job.is_rounded ? take_effects<true> : take_effects<false>)(job);
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
