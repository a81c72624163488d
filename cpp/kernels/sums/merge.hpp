// Adds two sets of sums that were taken in different scalings.
#pragma once

#include "kernels/monomials.hpp"
#include "kernels/rows.hpp"
#include "kernels/scaling.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// Takes on the ranges and units that cover `other` too. Powers of two make this exact.
template <class T>
void widen(const Monomials& basis, SumsView<T> sums, SumsView<T> other, T* term_change) {
  WeightSums<T>& weight_sums = *sums.weight_sums;
  const T weight_change =
      lesser(weight_sums.weight_exponent - other.weight_sums->weight_exponent, T{});
  weight_sums.weight_exponent -= weight_change;
  weight_sums.squared_weights *= power_of_two(2 * weight_change);

  const auto widen_scaling = [&](std::size_t column) {
    ScalingOf<T>& scaling = sums.scalings[column];
    const ScalingOf<T>& with = other.scalings[column];
    const ScalingOf<T> cover =
        scaling_covering(select(with.least < scaling.least, with.least, scaling.least),
                         select(scaling.greatest < with.greatest, with.greatest, scaling.greatest));
    const T change = scaling.exponent - cover.exponent;
    scaling = {scaling.origin, cover.least, cover.greatest, cover.exponent};
    return change;
  };
  bool terms_change = any(weight_change != 0);
  term_change[0] = T{};
  for (std::size_t t = 1; t < basis.term_count; ++t) {
    const auto [parent, v] = basis.terms[t];
    term_change[t] = parent == 0 ? widen_scaling(v) : term_change[parent] + term_change[1 + v];
    terms_change = terms_change || any(term_change[t] != 0);
  }

  const auto rescale = [&](Pair<T>& value, T change) {
    value = scaled(value, power_of_two(change + weight_change));
  };
  Pair<T>* value = sums.values;
  for (std::size_t r = 0; terms_change && r < basis.range_count; ++r) {
    const auto [left, right, count] = basis.ranges[r];
    for (std::size_t i = 0; i < count; ++i) {
      rescale(*value++, term_change[left] + term_change[right + i]);
    }
  }
  for (std::size_t k = 0; k < sums.targets; ++k) {
    const T change = widen_scaling(basis.predictors + k);
    if (!terms_change && !any(change != 0)) continue;
    value = sums.values + basis.target_offset(k);
    for (std::size_t t = 0; t < basis.term_count; ++t) rescale(*value++, change + term_change[t]);
    rescale(*value, 2 * change);
  }
}

/// The origin for two sets of rows on one scale: their weighted mean, or the heavier set's own
/// origin if that is as good, which saves moving its sums. An origin t standard deviations
/// off multiplies the rounding error of a sum of degree k by about (1 + 2t)^k, or 1 + t^2 for k
/// = 2.
template <class T>
Pair<T> common_origin(const Monomials& basis, SumsView<T> a, SumsView<T> b, std::size_t column) {
  const Mask<T> a_is_heavy = a.values[0].hi >= b.values[0].hi;
  const auto light = [&](std::size_t i) { return a_is_heavy ? b.values[i].hi : a.values[i].hi; };
  const auto both = [&](std::size_t i) { return a.values[i].hi + b.values[i].hi; };
  ScalingOf<T> scaling = a.scalings[column];
  const T a_to_b = locate(scaling, b.scalings[column].origin).hi;
  const T gap = a_is_heavy ? a_to_b : -a_to_b;
  scaling.origin = select(a_is_heavy, scaling.origin, b.scalings[column].origin);

  const std::size_t sum = basis.column_sum(column);
  const T per_weight = 1 / both(0);
  const T moved = gap * light(0);
  const T mean = (both(sum) + moved) * per_weight;
  const T square =
      (both(basis.column_square(column)) + gap * (2 * light(sum) + moved)) * per_weight;
  const T variance = square - mean * mean;
  const auto strictness =
      static_cast<double>(basis.degree == 1 ? 4 : 64 * basis.degree * basis.degree);
  const auto is_negligible = [&](T miss) { return miss * miss * strictness <= variance; };
  const Mask<T> moves = !is_negligible(mean) && both(0) > 0;
  if (!any(moves)) return scaling.origin;
  Pair<T> origin = widened(mean) - locate_zero(scaling);
  origin.lo = is_negligible(origin.lo) ? T{} : origin.lo;  // one word is cheaper to subtract
  origin = clamped(scaled(origin, power_of_two(scaling.exponent)), scaling.least, scaling.greatest);
  return select(moves, origin, scaling.origin);
}

/// Moving an origin replaces z by z + d, and the binomial theorem gives the new sums.
template <class T>
void move_origin(const Monomials& basis, SumsView<T> sums, std::size_t column, Pair<T> origin) {
  ScalingOf<T>& scaling = sums.scalings[column];
  if (!any(!is_same(scaling.origin, origin))) return;
  const Pair<T> d = -locate(scaling, origin);
  scaling.origin = origin;
  if (column < basis.predictors) {
    const auto shift = [&](Pair<T>* values, std::size_t degree) {
      basis.for_shifting_sums(column, degree, [&](std::size_t to, std::size_t from) {
        values[to] = add_product(values[to], d, values[from]);
      });
    };
    shift(sums.values, 2 * basis.degree);
    for (std::size_t k = 0; k < sums.targets; ++k) {
      shift(sums.values + basis.target_offset(k), basis.degree);
    }
  } else {
    // sum((z + d)^2) = sum(z^2) + d * (sum(z) + sum(z + d))
    Pair<T>* cross = sums.values + basis.column_sum(column);
    const Pair<T> old_sum = cross[0];
    add_multiple(cross, sums.values, d, basis.term_count);
    cross[basis.term_count] = add_product(cross[basis.term_count], d, old_sum + cross[0]);
  }
}

/// The same for all predictors of a linear model at once, along the rows of its triangle:
/// sum((a + d) (b + e)) = sum(a b) + d * sum(b) + e * sum(a + d). `moves` comes with each term's
/// new origin, and is left with its d.
template <class T>
void move_linear_origins(const Monomials& basis, SumsView<T> sums, Pair<T>* moves) {
  const std::size_t terms = basis.term_count;
  bool any_moves = false;
  for (std::size_t t = 1; t < terms; ++t) {
    ScalingOf<T>& scaling = sums.scalings[t - 1];
    const Pair<T> origin = moves[t];
    any_moves = any_moves || any(!is_same(scaling.origin, origin));
    moves[t] = -locate(scaling, origin);
    scaling.origin = origin;
  }
  if (!any_moves) return;

  Pair<T>* const first_row = sums.values;
  for (std::size_t a = 1; a < terms; ++a) {
    Pair<T>* const row = sums.values + linear_place(terms, a, a);
    const Pair<T> moved_sum = add_product(first_row[a], moves[a], first_row[0]);
    add_multiple(row, first_row + a, moves[a], terms - a);
    add_multiple(row, moves + a, moved_sum, terms - a);
    first_row[a] = moved_sum;
  }
  for (std::size_t k = 0; k < sums.targets; ++k) {
    Pair<T>* const cross = sums.values + basis.target_offset(k);
    add_multiple(cross + 1, moves + 1, cross[0], terms - 1);
  }
}

template <class T>
void add_in_same_scalings(const Monomials& basis, SumsView<T> sums, SumsView<T> other) {
  add_each(sums.values, other.values, basis.target_offset(sums.targets));
  sums.weight_sums->squared_weights += other.weight_sums->squared_weights;
  sums.weight_sums->log_weights += other.weight_sums->log_weights;
}

/// Both sides move to the combined mean. Moving one side to the other's origin would lose all
/// digits on sorted data at a high degree.
template <class T>
void merge(const Monomials& basis, SumsView<T> sums, SumsView<T> other, T* workspace) {
  widen(basis, sums, other, workspace);
  widen(basis, other, sums, workspace);
  std::size_t column = 0;
  if (is_tiled(basis)) {
    auto* const origins = reinterpret_cast<Pair<T>*>(workspace);
    for (; column < basis.predictors; ++column) {
      origins[1 + column] = common_origin(basis, sums, other, column);
    }
    move_linear_origins(basis, sums, origins);
    for (std::size_t v = 0; v < basis.predictors; ++v) origins[1 + v] = sums.scalings[v].origin;
    move_linear_origins(basis, other, origins);
  }
  for (; column < basis.predictors + sums.targets; ++column) {
    const Pair<T> origin = common_origin(basis, sums, other, column);
    move_origin(basis, sums, column, origin);
    move_origin(basis, other, column, origin);
  }
  add_in_same_scalings(basis, sums, other);
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
