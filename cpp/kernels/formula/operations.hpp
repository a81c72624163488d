// One operation of an expression over whole columns.
#pragma once

#include "kernels/formula/elementary.hpp"
#include "kernels/formula/entry.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

SIGMAFIT_INLINE VecPair load(Column column, std::size_t row, std::size_t count) {
  return {load(column.hi + row, count, 1), column.lo ? load(column.lo + row, count, 0) : Vec{}};
}

SIGMAFIT_INLINE VecPair truth(Mask<Vec> condition) {
  return widened(condition ? splat(1.0) : Vec{});
}

/// `decides` says in which lanes the result stands although an operand is missing or undefined.
template <class Function, class Decides>
void map_rows(const OperationJob& job, Function function, Decides decides) {
  const Vec infinity = splat(__builtin_inf());
  for (std::size_t row = 0; row < job.rows; row += lanes) {
    const std::size_t count = lesser(lanes, job.rows - row);
    const VecPair a = load(job.a, row, count);
    const VecPair b = load(job.b, row, count);
    VecPair result = function(a, b);
    if (nan_lanes(a.hi * 0 + b.hi * 0 + result.hi * 0) != 0) {
      const Mask<Vec> is_undefined = magnitude(a.hi) == infinity || magnitude(b.hi) == infinity;
      const Mask<Vec> is_missing = !is_undefined && !(a.hi * 0 + b.hi * 0 == 0);
      const Mask<Vec> stands =
          (!is_undefined && !is_missing && result.hi * 0 == 0) || decides(a.hi) || decides(b.hi);
      result = select(stands, result, widened(is_missing ? splat(__builtin_nan("")) : infinity));
    }
    store(job.hi + row, count, result.hi);
    if (job.lo) store(job.lo + row, count, result.lo);
  }
}

template <class Function>
void map_rows(const OperationJob& job, Function function) {
  map_rows(job, function, [](Vec) { return Mask<Vec>{}; });
}

/// Rounded results are those of float64 arithmetic, so that comparisons hold as they do in numpy.
template <class Function>
void map_in_precision(const OperationJob& job, Function function) {
  if (job.lo) return map_rows(job, function);
  map_rows(job,
           [&](VecPair a, VecPair b) SIGMAFIT_LAMBDA { return widened(function(a.hi, b.hi)); });
}

SIGMAFIT_INLINE VecPair floored_quotient(VecPair a, VecPair b) {
  const VecPair quotient = a / b;
  const Vec whole = rounded_down(quotient.hi);
  return two_sum(whole, whole == quotient.hi ? rounded_down(quotient.lo) : Vec{});
}

SIGMAFIT_INLINE Vec raised(VecPair base, VecPair exponent) {
  const Vec size = exponential(logarithm(select(base.hi < 0, -base, base)) * exponent);
  const Vec of_negative = nearest_whole(exponent.hi) != exponent.hi ? splat(__builtin_nan(""))
                          : nearest_whole(exponent.hi * 0.5) * 2 == exponent.hi ? size
                                                                                : -size;
  const Vec of_zero =
      exponent.hi > 0 ? Vec{} : (exponent.hi == 0 ? splat(1.0) : splat(__builtin_inf()));
  return base.hi > 0 ? size : (base.hi < 0 ? of_negative : of_zero);
}

SIGMAFIT_INLINE Vec any_sine(VecPair x, bool is_cosine) {
  Vec value = sine(x, is_cosine ? 1 : 0);
  for (std::size_t lane = 0; any(magnitude(x.hi) > largest_angle) && lane < lanes; ++lane) {
    if (!(magnitude(x.hi[lane]) > largest_angle)) continue;
    const double sin = __builtin_sin(x.hi[lane]);
    const double cos = __builtin_cos(x.hi[lane]);
    value[lane] = (is_cosine ? cos : sin) * __builtin_cos(x.lo[lane]) +
                  (is_cosine ? -sin : cos) * __builtin_sin(x.lo[lane]);
  }
  return value;
}

inline void operate(const OperationJob& job) {
  using P = VecPair;
  const auto map = [&](auto function) { map_rows(job, function); };
  const auto map_one = [&](auto function) {
    map_rows(job, [&](P a, P) SIGMAFIT_LAMBDA { return widened(function(a)); });
  };
  const auto is_true = [](Vec x) { return x != 0 && x * 0 == 0; };
  switch (job.operation) {
    using enum Operation;
    case add: return map([](P a, P b) { return difference(a, -b); });
    case subtract: return map([](P a, P b) { return difference(a, b); });
    case multiply: return map_in_precision(job, [](auto a, auto b) { return a * b; });
    case divide: return map_in_precision(job, [](auto a, auto b) { return a / b; });
    case floor_divide: return map([](P a, P b) { return floored_quotient(a, b); });
    case remainder: return map([](P a, P b) { return difference(a, floored_quotient(a, b) * b); });
    case power: return map([](P a, P b) { return widened(raised(a, b)); });
    case minimum: return map([](P a, P b) { return select(a < b, a, b); });
    case maximum: return map([](P a, P b) { return select(a < b, b, a); });
    case less: return map([](P a, P b) { return truth(a < b); });
    case less_equal: return map([](P a, P b) { return truth(!(b < a)); });
    case equal: return map([](P a, P b) { return truth(is_same(a, b)); });
    case both:
      return map_rows(
          job, [](P a, P b) { return truth(a.hi != 0 && b.hi != 0); },
          [](Vec x) { return x == 0; });
    case either:
      return map_rows(
          job, [&](P a, P b) { return truth(is_true(a.hi) || is_true(b.hi)); }, is_true);
    case negation: return map([](P a, P) { return truth(a.hi == 0); });
    case absolute: return map([](P a, P) { return select(a.hi < 0, -a, a); });
    case sqrt: return map_one([](P a) { return square_root(a.hi); });
    case exp: return map_one([](P a) { return exponential(a); });
    case log: return map_one([](P a) { return logarithm(a).hi; });
    case log2: return map_one([](P a) { return (logarithm(a) * splat(log2_of_e)).hi; });
    case log10: return map_one([](P a) { return (logarithm(a) * splat(log10_of_e)).hi; });
    case log1p:
      return map_one([](P a) { return logarithm(difference(a, widened(splat(-1.0)))).hi; });
    case sin: return map_one([](P a) { return any_sine(a, false); });
    case cos: return map_one([](P a) { return any_sine(a, true); });
  }
}

inline void spline(const double* x, std::size_t rows, const SplinePiece* pieces, std::size_t count,
                   double* output) {
  for (std::size_t row = 0; row < rows; row += lanes) {
    const Vec at = load(x + row, lesser(lanes, rows - row), 0);
    Vec value{};
    for (std::size_t p = 0; p < count; ++p) {
      const Vec d = at - pieces[p].knot;
      const double* const c = pieces[p].coefficients;
      const Vec own = c[0] + d * (c[1] + d * (c[2] + d * c[3]));
      value = p == 0 ? own : (d >= 0 ? own : value);
    }
    store(output + row, lesser(lanes, rows - row), magnitude(at) == __builtin_inf() ? at : value);
  }
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
