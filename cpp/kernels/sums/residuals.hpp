// Sums some models' residuals times each column. The residuals are found in double-double, and are
// then small enough for their products to be rounded.
#pragma once

#include "kernels/sums/predict.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// Writes a strip's weights. Rows that are not used get 0, in all slots too.
inline void clear_unused_rows(const ResidualJob& job, std::size_t first, std::size_t rows,
                              Slot* slots, Vec* weights) {
  const std::size_t steps = steps_for(rows);
  for_each_vector(rows, [&](std::size_t row, std::size_t count) SIGMAFIT_LAMBDA {
    at_row(weights, row) =
        job.weights ? load(job.weights + first + row, count, 0) * job.weight_scale : ones_in(count);
  });
  for (std::size_t t = 1; t < job.expansion.term_count; ++t) {
    for (std::size_t i = 0; i < steps; ++i) weights[i] += slots[t].hi[i] * 0;
  }
  for (std::size_t i = 0; i < steps; ++i) {
    if (!any(!(weights[i] > 0))) continue;
    weights[i] = weights[i] > 0 ? weights[i] : Vec{};
    for (std::size_t t = 1; t < job.expansion.term_count; ++t) {
      slots[t].hi[i] = weights[i] > 0 ? slots[t].hi[i] : Vec{};
      slots[t].lo[i] = weights[i] > 0 ? slots[t].lo[i] : Vec{};
    }
  }
}

inline std::size_t residual_totals(const ResidualJob& job) {
  return steps_for(job.count * job.expansion.term_count) * lanes;
}

inline void sum_residuals(const ResidualJob& job, void* workspace) {
  const std::size_t width = job.expansion.term_count;
  const std::size_t rows = job.expansion.rows;
  auto* const slots = static_cast<Slot*>(workspace);
  auto* const totals = reinterpret_cast<VecPair*>(slots + width);
  for (std::size_t k = 0; k < residual_totals(job); ++k) totals[k] = VecPair{};
  prepare_terms(job.expansion, slots);
  clear_unused_low_words(slots, width, true, strip_steps);
  Prefetcher prefetcher(job.upcoming, (4 + job.count) * width * steps_for(rows) / 4);
  const auto sum_fitted = strip_summer(slots, job.model_terms);

  for (std::size_t first = 0; first < rows; first += strip_rows) {
    const std::size_t count = lesser(strip_rows, rows - first);
    const std::size_t steps = steps_for(count);
    expand_terms(job.expansion, first, count, slots, prefetcher);
    Vec weights[strip_steps];
    clear_unused_rows(job, first, count, slots, weights);

    for (std::size_t k = 0; k < job.count; ++k) {
      Slot& own = slots[job.columns[k]];
      VecPair fitted[strip_steps];
      sum_fitted(job.coefficients + k * job.model_terms, slots, job.model_terms, 0, steps, fitted,
                 prefetcher);
      for (std::size_t i = 0; i < steps; ++i) {
        const VecPair residual = VecPair{own.hi[i], own.lo[i]} - fitted[i];
        own.hi[i] = residual.hi + residual.lo;
      }
    }
    for (std::size_t k = 0; k < job.count; ++k) {
      Vec weighted[strip_steps];
      for (std::size_t i = 0; i < steps; ++i)
        weighted[i] = weights[i] * slots[job.columns[k]].hi[i];
      for (std::size_t t = 0; t < width; ++t) {
        RunningSum sum;
        for_each_vector(steps * lanes, [&](std::size_t row, std::size_t) SIGMAFIT_LAMBDA {
          sum.add(at_row(weighted, row), at_row(slots[t].hi, row));
        });
        totals[k * width + t] = totals[k * width + t] + widened(sum.total());
      }
    }
  }
  add_totals(totals, job.count * width, job.sums);
}

inline std::size_t residual_bytes(const ResidualJob& job) {
  return job.expansion.term_count * sizeof(Slot) + residual_totals(job) * sizeof(VecPair);
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
