// Logarithms, the exponential and the sine of a vector, to about one unit in the last place. Each
// reduces its argument to a short range, in double-double, and sums Taylor's series there.
#pragma once

#include "base/vector.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

constexpr DD log_of_two{0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};
constexpr DD log2_of_e{0x1.71547652b82fep0, 0x1.777d0ffda0d24p-56};
constexpr DD log10_of_e{0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57};

SIGMAFIT_INLINE Vec nearest_whole(Vec x) {
  const Vec big = x < 0 ? splat(-0x1p52) : splat(0x1p52);
  return magnitude(x) < 0x1p52 ? (x + big) - big : x;
}

SIGMAFIT_INLINE Vec rounded_down(Vec x) {
  const Vec nearest = nearest_whole(x);
  return nearest > x ? nearest - 1 : nearest;
}

constexpr double inverse_factorial(int n) {
  double product = 1;
  for (int k = 2; k <= n; ++k) product *= k;
  return 1 / product;
}

/// The sum of coefficient(k) * x^k for k below `Count`, as two chains that run side by side.
template <int Count, class Coefficient>
SIGMAFIT_INLINE Vec series(Vec x, Coefficient coefficient) {
  const Vec square = x * x;
  Vec even{};
  Vec odd{};
#pragma GCC unroll 16
  for (int k = Count - 2; k >= 0; k -= 2) {
    even = multiply_add(even, square, splat(coefficient(k)));
    odd = multiply_add(odd, square, splat(coefficient(k + 1)));
  }
  return multiply_add(odd, x, even);
}

/// With x = 2^k (1 + f) and s = f / (2 + f), log(1 + f) = 2 atanh(s) = f - s (f - 2 s^2 / 3 - ...).
SIGMAFIT_INLINE VecPair logarithm(VecPair x) {
  const Mask<Vec> is_tiny = x.hi < 0x1p-1000;
  const Vec normal = is_tiny ? x.hi * 0x1p100 : x.hi * 0.25;
  const Vec exponent = exponent_of(normal * 1.4142135623730951);
  const Vec f = normal * power_of_two(-exponent) - 1;
  const Vec s = f / (2 + f);
  const Vec rest = s * s * series<10>(s * s, [](int k) { return 2.0 / (2 * k + 3); });
  const VecPair half_square = two_product(0.5 * f, f);
  const VecPair near_one = ordered_sum(f, -half_square.hi);
  const Vec tail = (s * (half_square.hi + rest) - half_square.lo) + (near_one.lo + x.lo / x.hi);
  const Vec k = exponent + (is_tiny ? splat(-100.0) : splat(2.0));
  const VecPair sum = add_product(ordered_sum(near_one.hi, tail), widened(k), splat(log_of_two));
  return select(x.hi > 0, sum, widened(splat(__builtin_nan(""))));
}

SIGMAFIT_INLINE Vec exponential(VecPair x) {
  const Vec bounded = clamped(x.hi, -800, 800);
  const Vec k = nearest_whole(bounded * log2_of_e.hi);
  VecPair r =
      add_product(VecPair{bounded, bounded == x.hi ? x.lo : Vec{}}, widened(-k), splat(log_of_two));
  r = two_sum(r.hi, r.lo);  // the high words cancel
  const Vec rest = series<12>(r.hi, [](int n) { return inverse_factorial(n + 2); });
  const Vec near_one = 1 + (r.hi + multiply_add(r.hi * r.hi, rest, r.lo));
  const Vec half = nearest_whole(k * 0.5);
  return near_one * power_of_two(half) * power_of_two(k - half);
}

/// Arguments beyond this need more digits of pi than are kept here.
constexpr double largest_angle = 0x1p40;

/// sin(x + quarter_turns * pi / 2)
SIGMAFIT_INLINE Vec sine(VecPair x, double quarter_turns) {
  const Vec k = nearest_whole(x.hi * 0.6366197723675814);
  VecPair r = difference(x, two_product(k, splat(0x1.921fb54442d18p0)));
  r = difference(r, two_product(k, splat(0x1.1a62633145c07p-54)));
  r = two_sum(r.hi, r.lo + k * 0x1.f1976b7ed8fbcp-110);
  const Vec square = r.hi * r.hi;
  const Vec odd = series<8>(-square, [](int n) { return inverse_factorial(2 * n + 3); });
  const Vec even = series<8>(-square, [](int n) { return inverse_factorial(2 * n + 4); });
  const Vec sin = r.hi + (r.lo - r.hi * square * odd);
  const Vec cos = 1 - (0.5 * square - (square * square * even - r.hi * r.lo));
  const Vec turns = (k + quarter_turns) - 4 * rounded_down((k + quarter_turns) * 0.25);
  const Vec value = turns == 1 || turns == 3 ? cos : sin;
  return turns >= 2 ? -value : value;
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
