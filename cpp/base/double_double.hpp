// Double-double arithmetic: about 104 bits from pairs of doubles, on scalars and on vectors.
//
// Only exact operations use FMA, so results have the same bits on every instruction set.
// Nothing here survives floating-point contraction or fast-math.
#pragma once

#include "base/lanewise.hpp"

namespace sigmafit {

/// The unevaluated sum hi + lo.
template <class T>
struct Pair {
  T hi, lo;
};
using DD = Pair<double>;

inline namespace SIGMAFIT_TARGET {

/// a + b exactly (Knuth).
template <class T>
SIGMAFIT_INLINE Pair<T> two_sum(T a, T b) {
  const T sum = a + b;
  const T b_part = sum - a;
  return {sum, (a - (sum - b_part)) + (b - b_part)};
}

/// a + b exactly, given |a| >= |b| or a == 0 (Dekker).
template <class T>
SIGMAFIT_INLINE Pair<T> ordered_sum(T a, T b) {
  const T sum = a + b;
  return {sum, b - (sum - a)};
}

/// a * b exactly. Without FMA the factors must be below 2^996.
template <class T>
SIGMAFIT_INLINE Pair<T> two_product(T a, T b) {
  const T product = a * b;
  if constexpr (has_fma) {
    return {product, multiply_add(a, b, -product)};
  } else {
    const auto halves = [](T x) {
      const T spread = x * (0x1p27 + 1);
      const T upper = spread - (spread - x);
      return Pair<T>{upper, x - upper};
    };
    const Pair<T> x = halves(a);
    const Pair<T> y = halves(b);
    return {product, ((x.hi * y.hi - product) + x.hi * y.lo + x.lo * y.hi) + x.lo * y.lo};
  }
}

/// a * b with a low word that may be a few ulps of the high one: enough to add or multiply again.
template <class T>
SIGMAFIT_INLINE Pair<T> loose_product(Pair<T> a, Pair<T> b) {
  const Pair<T> product = two_product(a.hi, b.hi);
  return {product.hi, product.lo + (a.hi * b.lo + a.lo * b.hi)};
}

template <class T>
SIGMAFIT_INLINE Pair<T> operator-(Pair<T> a) {
  return {-a.hi, -a.lo};
}

/// The error is relative to |a| + |b|. See `difference` for one relative to the result.
template <class T>
SIGMAFIT_INLINE Pair<T> operator+(Pair<T> a, Pair<T> b) {
  const Pair<T> sum = two_sum(a.hi, b.hi);
  return ordered_sum(sum.hi, sum.lo + (a.lo + b.lo));
}

template <class T>
SIGMAFIT_INLINE Pair<T> operator-(Pair<T> a, Pair<T> b) {
  return a + -b;
}

template <class T>
SIGMAFIT_INLINE Pair<T> operator*(Pair<T> a, Pair<T> b) {
  const Pair<T> product = loose_product(a, b);
  return ordered_sum(product.hi, product.lo);
}

/// sum + a * b
template <class T>
SIGMAFIT_INLINE Pair<T> add_product(Pair<T> sum, Pair<T> a, Pair<T> b) {
  return sum + loose_product(a, b);
}

/// The same without normalising, so that each addition waits only for one plain one before it. The
/// high word stays the float64 sum.
template <class T>
SIGMAFIT_INLINE void add_term(Pair<T>& total, Pair<T> a, Pair<T> b) {
  const Pair<T> product = loose_product(a, b);
  const Pair<T> sum = two_sum(total.hi, product.hi);
  total = {sum.hi, total.lo + (sum.lo + product.lo)};
}

/// The low word gathers the errors, and is not folded back.
template <class T>
SIGMAFIT_INLINE void add_loosely(T& hi, T& lo, T other_hi, T other_lo) {
  const T sum = hi + other_hi;
  const T part = sum - hi;
  lo += ((hi - (sum - part)) + (other_hi - part)) + other_lo;
  hi = sum;
}

/// a - b to full precision even where they nearly cancel, as a value and its origin do.
template <class T>
SIGMAFIT_INLINE Pair<T> difference(Pair<T> a, Pair<T> b) {
  const Pair<T> high = two_sum(a.hi, -b.hi);
  const Pair<T> low = two_sum(a.lo, -b.lo);
  const Pair<T> partial = ordered_sum(high.hi, high.lo + low.hi);
  return ordered_sum(partial.hi, partial.lo + low.lo);
}

/// Exact when `factor` is a power of two.
template <class T>
SIGMAFIT_INLINE Pair<T> scaled(Pair<T> a, T factor) {
  return {a.hi * factor, a.lo * factor};
}

template <class T>
SIGMAFIT_INLINE Pair<T> widened(T x) {
  return {x, T{}};
}

template <class T>
SIGMAFIT_INLINE Pair<T> operator/(Pair<T> a, Pair<T> b) {
  const T estimate = a.hi / b.hi;
  return ordered_sum(estimate, add_product(a, b, widened(-estimate)).hi / b.hi);
}

/// 1 / sqrt(a) for a > 0: a float64 estimate and two terms of its correction series.
template <class T>
SIGMAFIT_INLINE Pair<T> inverse_sqrt(Pair<T> a) {
  const T estimate = 1 / square_root(a.hi);
  const T miss = add_product(widened(T{} + 1), a * widened(estimate), widened(-estimate)).hi;
  return ordered_sum(estimate, estimate * miss * (0.5 + 0.375 * miss));
}

template <class T>
SIGMAFIT_INLINE Mask<T> operator<(Pair<T> a, Pair<T> b) {
  return a.hi < b.hi || (a.hi == b.hi && a.lo < b.lo);
}

template <class T>
SIGMAFIT_INLINE Mask<T> is_same(Pair<T> a, Pair<T> b) {
  return a.hi == b.hi && a.lo == b.lo;
}

template <class T>
SIGMAFIT_INLINE Pair<T> select(Mask<T> condition, Pair<T> a, Pair<T> b) {
  return {condition ? a.hi : b.hi, condition ? a.lo : b.lo};
}

template <class T>
SIGMAFIT_INLINE Pair<T> zero_if(Mask<T> condition, Pair<T> a) {
  return select(condition, Pair<T>{}, a);
}

template <class T>
SIGMAFIT_INLINE Pair<T> clamped(Pair<T> a, Pair<T> least, Pair<T> greatest) {
  return select(a < least, least, select(greatest < a, greatest, a));
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
