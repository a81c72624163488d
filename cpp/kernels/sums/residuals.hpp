// Sums a model's residuals times each of its terms. The residuals are found in double-double, and
// are then small enough for their products to be rounded.
#pragma once

#include "kernels/sums/predict.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

inline void sum_residuals(const ResidualJob& job, void* workspace) {
  const std::size_t terms = job.expansion.term_count;
  const std::size_t rows = job.expansion.rows;
  auto* const slots = static_cast<Slot*>(workspace);
  Slot& target = slots[terms];
  auto* const totals = reinterpret_cast<VecPair*>(slots + terms + 1);
  for (std::size_t t = 0; t < steps_for(terms + 1) * lanes; ++t) totals[t] = VecPair{};
  prepare_terms(job.expansion, slots);
  clear_unused_low_words(slots, terms, false, strip_steps);
  target.has_low = !job.target_shift.exact;
  Prefetcher prefetcher(job.upcoming, 3 * terms * steps_for(rows) / 2);
  const auto sum_fitted = strip_summer(slots, terms);

  for (std::size_t first = 0; first < rows; first += strip_rows) {
    const std::size_t count = lesser(strip_rows, rows - first);
    const std::size_t steps = steps_for(count);
    expand_terms(job.expansion, first, count, slots, prefetcher);
    shift_column(job.target, job.target_shift, first, count, target, prefetcher);

    VecPair residuals[strip_steps];
    sum_fitted(job.coefficients, slots, terms, 0, steps, residuals, prefetcher);
    for (std::size_t i = 0; i < steps; ++i)
      residuals[i] = VecPair{target.hi[i], target.has_low ? target.lo[i] : Vec{}} - residuals[i];
    for (std::size_t t = 1; t < terms; ++t) {
      for (std::size_t i = 0; job.coefficients[t].hi == 0 && i < steps; ++i)
        residuals[i].hi += slots[t].hi[i] * 0;
    }

    // Any missing value has made its row's residual NaN. The target's slot now takes them.
    Vec weighted[strip_steps];
    for_each_vector(count, [&](std::size_t row, std::size_t length) SIGMAFIT_LAMBDA {
      const Vec weight = job.weights ? load(job.weights + first + row, length, 0) * job.weight_scale
                                     : ones_in(length);
      const Vec residual = at_row(target.hi, row) =
          residuals[row / lanes].hi + residuals[row / lanes].lo;
      at_row(weighted, row) = weight > 0 && residual * 0 == 0 ? weight * residual : Vec{};
    });
    for (std::size_t t = 0; t <= terms; ++t) {
      RunningSum sum;
      for_each_vector(steps * lanes, [&](std::size_t row, std::size_t) SIGMAFIT_LAMBDA {
        const Vec factor = at_row(weighted, row);
        sum.add(factor, factor == 0 ? Vec{} : at_row(slots[t].hi, row));
      });
      totals[t] = totals[t] + widened(sum.total());
    }
  }
  add_totals(totals, terms + 1, job.sums);
}

inline std::size_t residual_bytes(std::size_t terms) {
  return (terms + 1) * sizeof(Slot) + (terms + 1 + lanes) * sizeof(VecPair);
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
