// Loads, stores and shuffles, written once for any vector width.
//
// Kernel code calls no standard-library templates: their instances are shared between targets.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/double_double.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

using VecPair = Pair<Vec>;

SIGMAFIT_INLINE Vec splat(double x) { return x - Vec{}; }
SIGMAFIT_INLINE VecPair splat(DD x) { return {splat(x.hi), splat(x.lo)}; }

template <class T = Vec>
SIGMAFIT_INLINE T load(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

SIGMAFIT_INLINE void store(void* to, Vec v) { __builtin_memcpy(to, &v, sizeof v); }

/// Reads `count` values, which is all that may be touched, and pads them with `filler`.
SIGMAFIT_INLINE Vec load(const double* from, std::size_t count, double filler) {
  if (count == lanes) return load(from);
  return load_first(from, count, splat(filler));
}

/// Lane i is value(i).
template <class Value>
SIGMAFIT_INLINE Vec from_lanes(Value value) {
  return [&]<std::size_t... Lane>(std::index_sequence<Lane...>)
             SIGMAFIT_LAMBDA { return Vec{value(Lane)...}; }(std::make_index_sequence<lanes>{});
}

/// 1 in the first `count` lanes, and 0 in the rest.
SIGMAFIT_INLINE Vec ones_in(std::size_t count) {
  static constexpr double ones[] = {1, 1, 1, 1, 1, 1, 1, 1};
  return load(ones, count, 0);
}

SIGMAFIT_INLINE void store(double* to, std::size_t count, Vec v) {
  if (count == lanes) return store(to, v);
  for (std::size_t lane = 0; lane < count; ++lane) to[lane] = v[lane];
}

/// Calls body(first row, row count) for each vector's worth of rows. The count is a constant in
/// all but the last call, so partial loads and stores cost nothing in the loop.
template <class Body>
SIGMAFIT_INLINE void for_each_vector(std::size_t rows, Body body) {
  std::size_t row = 0;
  // Four at a time, which brings a RunningSum's parts back to their registers.
  for (; row + 4 * lanes <= rows; row += 4 * lanes) {
    body(row, lanes);
    body(row + lanes, lanes);
    body(row + 2 * lanes, lanes);
    body(row + 3 * lanes, lanes);
  }
  for (; row + lanes <= rows; row += lanes) body(row, lanes);
  if (row < rows) body(row, rows - row);
}

/// 64-bit integers, exactly.
SIGMAFIT_INLINE VecPair from_integers(Bits integers, bool is_signed) {
  // Each 32-bit half is laid into the mantissa of a power of two, which is then subtracted.
  const Bits biased = integers ^ (is_signed ? std::uint64_t{1} << 63U : 0);
  const double upper_offset = is_signed ? 0x1p84 + 0x1p63 : 0x1p84;
  const Vec upper = from_bits((biased >> 32U) | to_bits(0x1p84)) - upper_offset;
  const Vec lower = from_bits((biased & 0xFFFFFFFFU) | to_bits(0x1p52)) - 0x1p52;
  return ordered_sum(upper, lower);
}

template <class Pattern, std::size_t... Lane>
SIGMAFIT_INLINE Vec shuffle(Vec a, Vec b, std::index_sequence<Lane...> /*lanes*/) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, Pattern{}(Lane)...);
#else
  return __builtin_shuffle(a, b, Bits{Pattern{}(Lane)...});
#endif
}

/// Lane i of the result is lane pattern(i) of a followed by b.
template <class Pattern>
SIGMAFIT_INLINE Vec shuffle(Vec a, Vec b, Pattern /*pattern*/) {
  return shuffle<Pattern>(a, b, std::make_index_sequence<lanes>{});
}

/// Swaps the odd runs of `Width` lanes in a with the even runs in b. Doing so for each power of
/// two transposes a square of vectors, and each swap is one instruction on every target.
template <std::size_t Width>
SIGMAFIT_INLINE void exchange(Vec& a, Vec& b) {
  const Vec evens = shuffle(a, b, [](std::size_t i) { return i & Width ? i - Width + lanes : i; });
  b = shuffle(a, b, [](std::size_t i) { return i & Width ? i + lanes : i + Width; });
  a = evens;
}

template <std::size_t Width>
SIGMAFIT_INLINE void exchange(VecPair& a, VecPair& b) {
  exchange<Width>(a.hi, b.hi);
  exchange<Width>(a.lo, b.lo);
}

template <std::size_t Width = 1>
SIGMAFIT_INLINE void transpose(Vec (&square)[lanes]) {
  if constexpr (Width < lanes) {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < lanes; ++i) {
      if ((i & Width) == 0) exchange<Width>(square[i], square[i + Width]);
    }
    transpose<2 * Width>(square);
  }
}

/// Combines all lanes pairwise.
template <std::size_t Width = lanes / 2, class Combine>
SIGMAFIT_INLINE double reduce(Vec v, Combine combine) {
  if constexpr (Width == 0) {
    return v[0];
  } else {
    const Vec partner = shuffle(v, v, [](std::size_t i) { return i ^ Width; });
    return reduce<Width / 2>(combine(v, partner), combine);
  }
}

SIGMAFIT_INLINE double sum_lanes(Vec v) {
  return reduce(v, [](Vec a, Vec b) { return a + b; });
}

/// A sum kept in four rotating parts, so that no addition waits for the one before.
class RunningSum {
 public:
  SIGMAFIT_INLINE void add(Vec v) { rotate(first_ + v); }
  SIGMAFIT_INLINE void add(Vec a, Vec b) { rotate(multiply_add(a, b, first_)); }
  [[nodiscard]] SIGMAFIT_INLINE Vec total() const { return (first_ + second_) + (third_ + last_); }

 private:
  SIGMAFIT_INLINE void rotate(Vec updated) {
    first_ = second_;
    second_ = third_;
    third_ = last_;
    last_ = updated;
  }

  Vec first_{}, second_{}, third_{}, last_{};
};

/// The same for the least and greatest values, in two parts.
class RunningRange {
 public:
  explicit RunningRange(Vec start) : least_{start, start}, greatest_{start, start} {}

  SIGMAFIT_INLINE void add(Vec v) {
    least_ = {least_.lo, lesser(least_.hi, v)};
    greatest_ = {greatest_.lo, greater(greatest_.hi, v)};
  }
  [[nodiscard]] SIGMAFIT_INLINE Vec least_by_lane() const { return lesser(least_.hi, least_.lo); }
  [[nodiscard]] SIGMAFIT_INLINE Vec greatest_by_lane() const {
    return greater(greatest_.hi, greatest_.lo);
  }
  [[nodiscard]] SIGMAFIT_INLINE double least() const {
    return reduce(least_by_lane(), [](Vec a, Vec b) { return lesser(a, b); });
  }
  [[nodiscard]] SIGMAFIT_INLINE double greatest() const {
    return reduce(greatest_by_lane(), [](Vec a, Vec b) { return greater(a, b); });
  }

 private:
  VecPair least_, greatest_;
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
