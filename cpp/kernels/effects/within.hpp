// Takes the effects of each row's levels from its columns.
#pragma once

#include "kernels/effects/entry.hpp"
#include "kernels/formula/sparse.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

inline void within(const WithinJob& job) {
  constexpr std::size_t ahead = 16;
  const std::size_t stride = job.stride;
  for (std::size_t row = 0; row < job.rows; row += lanes) {
    const std::size_t used = lesser(lanes, job.rows - row);
    for (std::size_t f = 0; f < job.factors && row + ahead + lanes <= job.rows; ++f) {
      for (std::size_t k = 0; k < lanes; ++k)
        fetch_cell(job.effects[f] + 2 * stride * job.levels[f][row + ahead + k], stride);
    }
    for (std::size_t m = 0; m <= job.columns; m += lanes) {
      const std::size_t width = lanes > 4 ? lesser(lanes, stride - m) : lanes;
      Vec hi[lanes];
      Vec lo[lanes];
#pragma GCC unroll 8
      for (std::size_t k = 0; k < lanes; ++k) {
        const auto cell_of = [&](std::size_t f) SIGMAFIT_LAMBDA {
          return job.effects[f] + 2 * stride * job.levels[f][row + lesser(k, used - 1)] + m;
        };
        hi[k] = load(cell_of(0), width, 0);
        lo[k] = load(cell_of(0) + stride, width, 0);
        for (std::size_t f = 1; f < job.factors; ++f)
          add_loosely(hi[k], lo[k], load(cell_of(f), width, 0),
                      load(cell_of(f) + stride, width, 0));
      }
      transpose(hi);
      transpose(lo);
#pragma GCC unroll 8
      for (std::size_t k = 0; k < lanes; ++k) {
        const std::size_t j = m + k - 1;
        if (j >= job.columns) continue;
        VecPair x = job.input[j].hi ? load(job.input[j], row, used) : VecPair{};
        add_loosely(x.hi, x.lo, hi[k] * -job.units[j], lo[k] * -job.units[j]);
        x = two_sum(x.hi, x.lo);
        store(job.output + 2 * j * job.output_stride + row, used, x.hi);
        store(job.output + (2 * j + 1) * job.output_stride + row, used, x.lo);
      }
    }
  }
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
