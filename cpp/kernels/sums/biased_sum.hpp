// Sums of products to about 100 bits, at four operations a product.
//
// An accumulator s starts at a bias of twice the most that its sum can reach, which by
// Cauchy-Schwarz is the product of the two norms. Every s then lies within a factor of two of
// the next, so s - t below is exact, and the second FMA recovers what the first rounded away:
//
//     t = fma(a, b, s);  c += fma(a, b, s - t);  s = t
#pragma once

#include "base/vector.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// Terms in one biased sum. Its rounding error grows with the square of this.
constexpr std::size_t strip_steps = 32;
constexpr std::size_t strip_rows = strip_steps * lanes;

/// At least sqrt(2 * squares), so that two of these multiply to a bias.
SIGMAFIT_INLINE Vec norm_bound(Vec squares) {
  // Halving the bits gives a square root that is at most 6% too large, and never too small.
  return from_bits((to_bits(squares) >> 1U) + (to_bits(2.02) >> 1U));
}

/// Which factors of a product have low words.
enum class LowWords : std::uint8_t { none, left, both };

/// One sum per lane.
struct BiasedSum {
  Vec sum, errors;

  SIGMAFIT_INLINE void start(Vec bias) { *this = {bias, Vec{}}; }

  template <LowWords Low>
  SIGMAFIT_INLINE void add(VecPair a, VecPair b) {
    const Vec next = multiply_add(a.hi, b.hi, sum);
    Vec error;
    if constexpr (has_fma) {
      error = multiply_add(a.hi, b.hi, sum - next);
    } else {
      const VecPair product = two_product(a.hi, b.hi);
      error = (product.hi + (sum - next)) + product.lo;
    }
    if constexpr (Low != LowWords::none) error = multiply_add(a.lo, b.hi, error);
    if constexpr (Low == LowWords::both) error = multiply_add(a.hi, b.lo, error);
    errors += error;
    sum = next;
  }

  /// The same where the other factor is 1.
  template <LowWords Low>
  SIGMAFIT_INLINE void add(VecPair a) {
    const Vec next = sum + a.hi;
    const Vec error = (sum - next) + a.hi;
    errors += Low == LowWords::none ? error : error + a.lo;
    sum = next;
  }

  /// Moves all that fits into the sum, so that the errors start again from next to nothing.
  SIGMAFIT_INLINE void absorb_errors() {
    const VecPair both = ordered_sum(sum, errors);
    *this = {both.hi, both.lo};
  }

  SIGMAFIT_INLINE void finish(Vec bias, VecPair& total) const {
    total = total + VecPair{sum - bias, errors};
  }
};

/// Lane i of the result is the sum over the lanes of totals[i].
template <std::size_t Count = lanes, class Number>
SIGMAFIT_INLINE Number sum_across_lanes(const Number* totals) {
  if constexpr (Count == 1) {
    return *totals;
  } else {
    Number a = sum_across_lanes<Count / 2>(totals);
    Number b = sum_across_lanes<Count / 2>(totals + Count / 2);
    exchange<Count / 2>(a, b);
    return a + b;
  }
}

/// Adds per-lane totals, of which there must be a multiple of `lanes`, to `count` sums.
inline void add_totals(const VecPair* totals, std::size_t count, DD* sums) {
  for (std::size_t k = 0; k < count; k += lanes) {
    const VecPair reduced = sum_across_lanes(totals + k);
    for (std::size_t lane = 0; lane < lesser(lanes, count - k); ++lane) {
      sums[k + lane] = sums[k + lane] + DD{reduced.hi[lane], reduced.lo[lane]};
    }
  }
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
