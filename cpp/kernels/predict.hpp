// Evaluates models in their shifted form, in double-double.
#pragma once

#include "kernels/strip.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// sum(coefficient * term) over a strip. The high words alone are the plain float64 sum.
inline void combine_terms(const Slot* slots, const DD* coefficients, std::size_t terms,
                          std::size_t steps, VecPair* sums) {
  for (std::size_t i = 0; i < steps; ++i) sums[i] = splat(coefficients[0]);
  for (std::size_t t = 1; t < terms; ++t) {
    if (coefficients[t].hi == 0) continue;  // even if the term has overflowed
    const VecPair coefficient = splat(coefficients[t]);
    for (std::size_t i = 0; i < steps; ++i) {
      const VecPair product = loose_product(coefficient, VecPair{slots[t].hi[i], slots[t].lo[i]});
      const VecPair sum = two_sum(sums[i].hi, product.hi);
      sums[i] = {sum.hi, sums[i].lo + (sum.lo + product.lo)};
    }
  }
}

inline void write_strip(const Prediction& prediction, const VecPair* sums, std::size_t first,
                        std::size_t rows) {
  const VecPair origins = splat(prediction.origin);
  const Vec scales = splat(prediction.observed.hi ? -prediction.scale : prediction.scale);
  for_each_vector(rows, [&](std::size_t row, std::size_t count) SIGMAFIT_LAMBDA {
    VecPair base = origins;
    if (prediction.observed.hi) {
      const Column y = prediction.observed;
      const Vec lo = y.lo ? load(y.lo + first + row, count, 0) : Vec{};
      base = difference(VecPair{load(y.hi + first + row, count, 0), lo}, origins);
    }
    const VecPair change = scaled(sums[row / lanes], scales);
    const VecPair sum = two_sum(base.hi, change.hi);
    const Vec low = sum.lo + (base.lo + change.lo);
    Vec result = low * 0 == 0 ? sum.hi + low : sum.hi;  // overflow leaves NaN in the low word
    if (prediction.divisor != 1) result /= prediction.divisor;
    store(prediction.output + first + row, count, result);
  });
}

inline void predict(const Expansion& expansion, const Prediction* predictions, std::size_t count,
                    void* workspace) {
  auto* const slots = static_cast<Slot*>(workspace);
  prepare_terms(expansion, slots);
  Prefetcher idle(nullptr, 0, 0);
  VecPair sums[strip_steps];
  for (std::size_t first = 0; first < expansion.rows; first += strip_rows) {
    const std::size_t rows = lesser(strip_rows, expansion.rows - first);
    expand_terms(expansion, first, rows, slots, idle);
    for (std::size_t k = 0; k < count; ++k) {
      combine_terms(slots, predictions[k].coefficients, expansion.term_count, steps_for(rows),
                    sums);
      write_strip(predictions[k], sums, first, rows);
    }
  }
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
