// Turns rows of scores along some directions, and sums their products in float64.
#pragma once

#include "base/vector.hpp"
#include "kernels/scores/entry.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

constexpr std::size_t outer_steps = 8;  ///< vectors of rows that are turned at once
constexpr std::size_t outer_strip = 4 * outer_steps;

SIGMAFIT_INLINE std::size_t outer_padded(std::size_t directions) {
  return (directions + 3) / 4 * 4;
}

inline std::size_t outer_bytes(std::size_t directions) {
  const std::size_t padded = outer_padded(directions);
  return padded * (outer_strip + padded) * sizeof(Vec);
}

template <bool IsWhole>
SIGMAFIT_INLINE void turn_rows(const OuterJob& job, std::size_t first, Vec* turned) {
  for (std::size_t d = 0; d < job.direction_count; ++d) {
    Vec sums[outer_steps] = {};
    for (std::size_t t = 0; t < job.terms; ++t) {
      const double entry = job.directions[d * job.terms + t];
      if (entry == 0) continue;
#pragma GCC unroll 8
      for (std::size_t i = 0; i < outer_steps; ++i) {
        const std::size_t row = IsWhole ? first + i * lanes : lesser(first + i * lanes, job.rows);
        const std::size_t count = IsWhole ? lanes : lesser(lanes, job.rows - row);
        sums[i] = multiply_add(load(job.scores[t].hi + row, count, 0), splat(entry), sums[i]);
      }
    }
#pragma GCC unroll 8
    for (std::size_t i = 0; i < outer_steps; ++i) turned[d * outer_strip + i] = sums[i];
  }
}

/// Adds the products of two directions with four.
SIGMAFIT_INLINE void add_outer_tile(const Vec* left, const Vec* right, std::size_t steps,
                                    Vec* totals, std::size_t stride) {
  Vec sums[8] = {};
  for (std::size_t i = 0; i < steps; ++i) {
#pragma GCC unroll 8
    for (std::size_t k = 0; k < 8; ++k)
      sums[k] =
          multiply_add(left[k / 4 * outer_strip + i], right[k % 4 * outer_strip + i], sums[k]);
  }
#pragma GCC unroll 8
  for (std::size_t k = 0; k < 8; ++k) totals[k / 4 * stride + k % 4] += sums[k];
}

inline void add_outer_products(const OuterJob& job, void* workspace) {
  const std::size_t count = job.direction_count;
  const std::size_t padded = outer_padded(count);
  auto* const turned = static_cast<Vec*>(workspace);
  Vec* const totals = turned + padded * outer_strip;
  for (Vec* v = turned + count * outer_strip; v != totals + padded * padded; ++v) *v = Vec{};
  for (std::size_t first = 0; first < job.rows;) {
    std::size_t steps = 0;
    for (; steps < outer_strip && first < job.rows; steps += outer_steps) {
      if (first + outer_steps * lanes <= job.rows) {
        turn_rows<true>(job, first, turned + steps);
      } else {
        turn_rows<false>(job, first, turned + steps);
      }
      first += outer_steps * lanes;
    }
    for (std::size_t a = 0; a < count; a += 2) {
      for (std::size_t b = a / 4 * 4; b < count; b += 4) {
        add_outer_tile(turned + a * outer_strip, turned + b * outer_strip, steps,
                       totals + a * padded + b, padded);
      }
    }
  }
  for (std::size_t a = 0; a < count; ++a) {
    for (std::size_t b = a; b < count; ++b)
      job.sums[a * count + b] =
          job.sums[a * count + b] + widened(sum_lanes(totals[a * padded + b]));
  }
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
