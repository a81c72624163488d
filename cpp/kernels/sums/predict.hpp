// Evaluates models in their shifted form, in double-double.
#pragma once

#include "kernels/sums/strip.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// Sums coefficient * term for `Count` steps from `first` on. A coefficient of 0 adds nothing, even
/// if its term has overflowed.
template <std::size_t Count, LowWords Low>
SIGMAFIT_INLINE void sum_terms(const DD* coefficients, const Slot* slots, std::size_t terms,
                               std::size_t first, VecPair* sums, Prefetcher& prefetcher) {
  const auto for_each_term = [&](auto add) SIGMAFIT_LAMBDA {
    Fetch fetch = prefetcher.take(terms - 1);
    for (std::size_t t = 1; t < terms; ++t, fetch.step()) {
      if (coefficients[t].hi == 0) continue;
      const VecPair factor = splat(coefficients[t]);
#pragma GCC unroll 4
      for (std::size_t i = 0; i < Count; ++i) {
        add(i, factor,
            VecPair{slots[t].hi[first + i],
                    Low == LowWords::both ? slots[t].lo[first + i] : Vec{}});
      }
    }
  };
  Vec biases[Count];
  for (Vec& bias : biases) bias = splat(magnitude(coefficients[0].hi));
  for_each_term([&](std::size_t i, VecPair factor, VecPair term) SIGMAFIT_LAMBDA {
    biases[i] = multiply_add(magnitude(factor.hi), magnitude(term.hi), biases[i]);
  });
  BiasedSum own[Count];
  Mask<Vec> may_overflow{};
#pragma GCC unroll 4
  for (std::size_t i = 0; i < Count; ++i) {
    may_overflow |= biases[i] > 0x1p1000;
    own[i].start(biases[i] *= 4);
    own[i].template add<LowWords::left>(splat(coefficients[0]));
  }
  if (__builtin_expect(any(may_overflow), 0)) {
    for (std::size_t i = 0; i < Count; ++i) sums[first + i] = splat(coefficients[0]);
    return for_each_term([&](std::size_t i, VecPair factor, VecPair term)
                             SIGMAFIT_LAMBDA { add_term(sums[first + i], factor, term); });
  }
  for_each_term([&](std::size_t i, VecPair factor, VecPair term)
                    SIGMAFIT_LAMBDA { own[i].template add<Low>(factor, term); });
#pragma GCC unroll 4
  for (std::size_t i = 0; i < Count; ++i) sums[first + i] = {own[i].sum - biases[i], own[i].errors};
}

template <LowWords Low>
void sum_strip(const DD* coefficients, const Slot* slots, std::size_t terms, std::size_t first,
               std::size_t end, VecPair* sums, Prefetcher& prefetcher) {
  for (; first + 4 <= end; first += 4)
    sum_terms<4, Low>(coefficients, slots, terms, first, sums, prefetcher);
  for (; first < end; ++first)
    sum_terms<1, Low>(coefficients, slots, terms, first, sums, prefetcher);
}

/// The `sum_strip` for these terms, whose unused low words must be clear.
inline auto strip_summer(const Slot* slots, std::size_t terms) {
  bool has_low = false;
  for (std::size_t t = 1; t < terms; ++t) has_low = has_low || slots[t].has_low;
  return has_low ? sum_strip<LowWords::both> : sum_strip<LowWords::left>;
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
                        (shifted_columns(expansion) + count * (expansion.term_count - 1) / 2 + 1) *
                            steps_for(expansion.rows));
  const auto sum = strip_summer(slots, expansion.term_count);
  // So many steps of all terms stay in the L1 cache while each prediction takes them.
  const std::size_t cached_steps =
      count == 1 ? strip_steps : (16384 / sizeof(VecPair) / expansion.term_count / 4 + 1) * 4;
  VecPair sums[strip_steps];
  for (std::size_t first = 0; first < expansion.rows; first += strip_rows) {
    const std::size_t rows = lesser(strip_rows, expansion.rows - first);
    const std::size_t steps = steps_for(rows);
    expand_terms(expansion, first, rows, slots, prefetcher);
    for (std::size_t from = 0; from < steps; from += cached_steps) {
      const std::size_t end = lesser(from + cached_steps, steps);
      for (std::size_t k = 0; k < count; ++k) {
        sum(predictions[k].coefficients, slots, expansion.term_count, from, end, sums, prefetcher);
        write_strip(predictions[k], sums + from, first + from * lanes,
                    lesser(rows, end * lanes) - from * lanes);
      }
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
