// Operations on rows of double-doubles. Unless it is rounded, each element takes the same steps at
// any vector width.
#pragma once

#include "base/vector.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// High and low words of `lanes` numbers, in an order that `store_words` undoes.
SIGMAFIT_INLINE VecPair load_words(const DD* from) {
  VecPair words{load(from), load(from + lanes / 2)};
  exchange<1>(words.hi, words.lo);
  return words;
}

SIGMAFIT_INLINE void store_words(DD* to, VecPair words) {
  exchange<1>(words.hi, words.lo);
  store(to, words.hi);
  store(to + lanes / 2, words.lo);
}

/// y += x
template <class T>
SIGMAFIT_INLINE void add_each(Pair<T>* y, const Pair<T>* x, std::size_t count) {
  std::size_t i = 0;
  if constexpr (sizeof(T) == sizeof(double)) {
    for (; i + lanes <= count; i += lanes)
      store_words(y + i, load_words(y + i) + load_words(x + i));
  }
  for (; i < count; ++i) y[i] = y[i] + x[i];
}

/// y += factor * x
template <class T>
SIGMAFIT_INLINE void add_multiple(Pair<T>* y, const Pair<T>* x, Pair<T> factor, std::size_t count) {
  std::size_t i = 0;
  if constexpr (sizeof(T) == sizeof(double)) {
    for (; i + lanes <= count; i += lanes) {
      store_words(y + i, add_product(load_words(y + i), load_words(x + i), splat(factor)));
    }
  }
  for (; i < count; ++i) y[i] = add_product(y[i], x[i], factor);
}

/// sum(x * y), in eight partial sums at any vector width.
inline DD dot(const DD* x, const DD* y, std::size_t count) {
  constexpr std::size_t parts = 8;
  VecPair partial[parts / lanes] = {};
  std::size_t i = 0;
  while (i + parts <= count) {
    // The low words grow until they are normalised, and their errors with them.
    for (const std::size_t end = lesser(count, i + 8 * parts); i + parts <= end; i += parts) {
#pragma GCC unroll 4
      for (std::size_t k = 0; k < parts; k += lanes)
        add_term(partial[k / lanes], load_words(x + i + k), load_words(y + i + k));
    }
    for (VecPair& sum : partial) sum = two_sum(sum.hi, sum.lo);
  }
  DD sums[parts];
  for (std::size_t k = 0; k < parts; k += lanes) store_words(sums + k, partial[k / lanes]);
  for (std::size_t k = 0; i + k < count; ++k) sums[k] = add_product(sums[k], x[i + k], y[i + k]);
  return ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]));
}

/// A number in every lane of T, or a vector as it is.
template <class T, class Given>
SIGMAFIT_INLINE Pair<T> spread(Pair<Given> x) {
  return {x.hi - T{}, x.lo - T{}};
}

/// The same in each lane.
template <class Given>
VecPair dot(const Pair<Given>* x, const VecPair* y, std::size_t count) {
  VecPair sum{};
  for (std::size_t i = 0; i < count;) {
    for (const std::size_t end = lesser(count, i + 8); i < end; ++i)
      add_term(sum, spread<Vec>(x[i]), y[i]);
    sum = two_sum(sum.hi, sum.lo);
  }
  return sum;
}

/// The products of two low words are too small to be worth leaving out.
inline double rounded_dot(const DD* x, const DD* y, std::size_t count) {
  RunningSum sum;
  for_each_vector(2 * count, [&](std::size_t i, std::size_t words) SIGMAFIT_LAMBDA {
    sum.add(load(&x->hi + i, words, 0), load(&y->hi + i, words, 0));
  });
  return sum_lanes(sum.total());
}

/// (x, y) = (c x + s y, c y - s x)
template <class T>
void rotate(Pair<T>* x, Pair<T>* y, Pair<T> cosine, Pair<T> sine, std::size_t count) {
  const auto turn = [](auto& a, auto& b, auto c, auto s) SIGMAFIT_LAMBDA {
    const auto turned = add_product(c * a, s, b);
    b = add_product(c * b, -s, a);
    a = turned;
  };
  std::size_t i = 0;
  if constexpr (sizeof(T) == sizeof(double)) {
    for (; i + lanes <= count; i += lanes) {
      VecPair a = load_words(x + i);
      VecPair b = load_words(y + i);
      turn(a, b, splat(cosine), splat(sine));
      store_words(x + i, a);
      store_words(y + i, b);
    }
  }
  for (; i < count; ++i) turn(x[i], y[i], cosine, sine);
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
