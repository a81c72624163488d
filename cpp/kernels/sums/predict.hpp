// Evaluates models in their shifted form, in double-double.
#pragma once

#include "kernels/sums/strip.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// Adds coefficient * term over a strip.
SIGMAFIT_INLINE void add_slot(VecPair* sums, DD coefficient, const Slot& slot, std::size_t steps,
                              Fetch fetch) {
  const VecPair factor = splat(coefficient);
  for (std::size_t i = 0; i < steps; ++i, fetch.step()) {
    add_term(sums[i], factor, {slot.hi[i], slot.has_low ? slot.lo[i] : Vec{}});
  }
}

/// (a + b) / divisor
SIGMAFIT_INLINE Vec rounded_sum(VecPair a, VecPair b, double divisor) {
  const VecPair sum = two_sum(a.hi, b.hi);
  const Vec low = sum.lo + (a.lo + b.lo);
  const Vec result = low * 0 == 0 ? sum.hi + low : sum.hi;  // overflow leaves NaN in the low word
  return divisor == 1 ? result : result / divisor;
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
    const Vec result = rounded_sum(base, scaled(sums[row / lanes], scales), prediction.divisor);
    store(prediction.output + first + row, count, result);
  });
}

inline void predict(const Expansion& expansion, const Prediction* predictions, std::size_t count,
                    Upcoming upcoming, void* workspace) {
  auto* const slots = static_cast<Slot*>(workspace);
  prepare_terms(expansion, slots);
  clear_unused_low_words(slots, expansion.term_count, false,
                         steps_for(lesser(expansion.rows, strip_rows)));
  Prefetcher prefetcher(upcoming,
                        (shifted_columns(expansion) + count * (expansion.term_count - 1) + 1) *
                            steps_for(expansion.rows));
  VecPair sums[strip_steps];
  for (std::size_t first = 0; first < expansion.rows; first += strip_rows) {
    const std::size_t rows = lesser(strip_rows, expansion.rows - first);
    const std::size_t steps = steps_for(rows);
    expand_terms(expansion, first, rows, slots, prefetcher);
    for (std::size_t k = 0; k < count; ++k) {
      const DD* const coefficients = predictions[k].coefficients;
      for (std::size_t i = 0; i < steps; ++i) sums[i] = splat(coefficients[0]);
      for (std::size_t t = 1; t < expansion.term_count; ++t) {
        if (coefficients[t].hi == 0) continue;  // even if the term has overflowed
        add_slot(sums, coefficients[t], slots[t], steps, prefetcher.take(steps));
      }
      write_strip(predictions[k], sums, first, rows);
    }
  }
}

/// NaN in the lanes that a probe fails, and 0 in the rest. term_at(t) is shifted term t > 0.
template <class Coefficient, class TermAt>
SIGMAFIT_INLINE Vec probe_lanes(std::size_t terms, double slack, Coefficient coefficient,
                                TermAt term_at) {
  Vec sum = coefficient(0);
  Vec size = magnitude(sum);
  for (std::size_t t = 1; t < terms; ++t) {
    const Vec part = coefficient(t) * term_at(t);
    sum += part;
    size += magnitude(part);
  }
  return magnitude(sum) > 1 + slack * size ? splat(__builtin_nan("")) : Vec{};
}

SIGMAFIT_INLINE std::size_t count_nans(Vec v, std::size_t count) {
  return static_cast<std::size_t>(__builtin_popcount(nan_lanes(v) & ((1U << count) - 1)));
}

inline std::size_t probe_rows(const Expansion& expansion, Probe probe, double* output,
                              void* workspace) {
  auto* const slots = static_cast<Slot*>(workspace);
  prepare_terms(expansion, slots);
  clear_unused_low_words(slots, expansion.term_count, false,
                         steps_for(lesser(expansion.rows, strip_rows)));
  Prefetcher prefetcher({}, 1);
  std::size_t failures = 0;
  for (std::size_t first = 0; first < expansion.rows; first += strip_rows) {
    const std::size_t rows = lesser(strip_rows, expansion.rows - first);
    expand_terms(expansion, first, rows, slots, prefetcher);
    for_each_vector(rows, [&](std::size_t row, std::size_t count) SIGMAFIT_LAMBDA {
      const Vec marks = probe_lanes(
          expansion.term_count, probe.slack,
          [&](std::size_t t) { return splat(probe.coefficients[t]); },
          [&](std::size_t t) { return slots[t].hi[row / lanes]; });
      failures += count_nans(marks, count);
      store(output + first + row, count, marks);
    });
  }
  return failures;
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
