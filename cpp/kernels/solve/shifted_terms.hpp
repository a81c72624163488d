// The model's terms as the sums know them, and the way back to the caller's units.
#pragma once

#include "kernels/arena.hpp"
#include "kernels/rows.hpp"
#include "kernels/scaling.hpp"
#include "kernels/solve/entry.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// factor * 2^exponent, which may lie far outside float64's range.
template <class T>
struct Unit {
  Pair<T> factor;
  T exponent;
};

/// The square root of a positive ridge, for weights in their own unit.
template <class T>
Unit<T> root_of_ridge(const SolveJob<T>& job) {
  const double half_exponent = __builtin_trunc(exponent_of(job.ridge) / 2);
  const Pair<T> ridge = widened(T{} + job.ridge * power_of_two(-2 * half_exponent));
  return {ridge * inverse_sqrt(ridge), half_exponent - job.sums.weight_sums->weight_exponent / 2};
}

template <class T>
class ShiftedTerms {
 public:
  using Number = Pair<T>;

  ShiftedTerms(Arena& arena, const SolveJob<T>& job)
      : basis(*job.basis),
        count(basis.below_degree[job.degree + 1]),
        job_(job),
        norms_(arena.take<T>(count)),
        units_(arena.take<Unit<T>>(count)),
        jitters_(arena.take<T>(basis.predictors)),
        zeros_(arena.take<Number>(basis.predictors)) {}

  void prepare() {
    T growth{};
    for (std::size_t v = 0; v < basis.predictors; ++v) {
      zeros_[v] = locate_zero(job_.sums.scalings[v]);
      growth = greater(growth, exponent_of(zeros_[v].hi) + 1);

      const T zero = zeros_[v].hi;
      const T sum = job_.sums.values[basis.column_sum(v)].hi;
      const T square = job_.sums.values[basis.column_square(v)].hi;
      const double roundoff = job_.types[v].roundoff;
      jitters_[v] = 16 * roundoff * roundoff * ((square - 2 * zero * sum) / weight() + zero * zero);
    }
    // Powers of a far-off origin can overflow although the parameters themselves do not.
    headroom_ = greater(growth * static_cast<double>(job_.degree) - 850, T{});

    units_[0] = {widened(T{} + 1), headroom_};
    for (std::size_t t = 0; t < count; ++t) {
      norms_[t] = square_root(greater(gram(t, t).hi, T{}));
      if (t == 0) continue;
      const auto [parent, v] = basis.terms[t];
      units_[t] = {units_[parent].factor, units_[parent].exponent - job_.sums.scalings[v].exponent};
      if (job_.types[v].is_time()) {
        units_[t] = {units_[t].factor * widened(T{} + second_mantissa), units_[t].exponent + 30};
      }
    }
  }

  [[nodiscard]] Number gram(std::size_t t, std::size_t other) const {
    return job_.sums.values[basis.product(t, other)];
  }
  [[nodiscard]] T norm(std::size_t t) const { return norms_[t]; }
  [[nodiscard]] T weight() const { return job_.sums.values[0].hi; }

  /// The coordinate of 0 in a predictor's scaling.
  [[nodiscard]] Number zero(std::size_t v) const { return zeros_[v]; }

  /// (4 * u * rms)^2 of a predictor with unit roundoff u, in its scaling's unit.
  [[nodiscard]] T jitter(std::size_t v) const { return jitters_[v]; }

  /// What `unshift` multiplies by, to keep clear of overflow. `unit` makes up for it.
  [[nodiscard]] T shrinkage() const { return power_of_two(-headroom_); }

  /// The unit of a term's coefficient after `unshift`, for a target of unit 1.
  [[nodiscard]] Unit<T> unit(std::size_t t) const { return units_[t]; }

  [[nodiscard]] Unit<T> target_unit(std::size_t target) const {
    const std::size_t column = basis.predictors + target;
    const Number one = widened(T{} + 1);
    const T exponent = job_.sums.scalings[column].exponent;
    if (!job_.types[column].is_time()) return {one, exponent};
    return {one / widened(T{} + second_mantissa), exponent - 30};
  }

  /// The squared norm of a combination of the first `length` terms.
  [[nodiscard]] Number squared_norm(const Number* coefficients, std::size_t length) const {
    Number total{};
    for (std::size_t t = 0; t < length; ++t) {
      if (!any(coefficients[t].hi != 0)) continue;
      const Number others = scaled(half_of_row(t, coefficients, length), T{} + 2);
      const Number row = add_product(others, coefficients[t], gram(t, t));
      total = add_product(total, coefficients[t], row);
    }
    return total;
  }

  /// Turns coefficients of the shifted terms into those of the terms themselves. `sizes` gets
  /// what each would be if nothing cancelled.
  void unshift(Number* coefficients, T* sizes) const {
    for (std::size_t t = 0; t < count; ++t) {
      coefficients[t] = scaled(coefficients[t], shrinkage());
      sizes[t] = magnitude(coefficients[t].hi);
    }
    for (std::size_t v = 0; v < basis.predictors; ++v) {
      if (!any(zeros_[v].hi != 0)) continue;
      basis.for_shifting_coefficients(v, job_.degree, [&](std::size_t from, std::size_t to) {
        coefficients[to] = add_product(coefficients[to], zeros_[v], coefficients[from]);
        sizes[to] += magnitude(zeros_[v].hi) * sizes[from];
      });
    }
    for (std::size_t h = 0; h < job_.handover_count; ++h) {
      const auto [to, from, factor] = job_.handovers[h];
      coefficients[to] = add_product(coefficients[to], Number{T{} + factor.hi, T{} + factor.lo},
                                     coefficients[from]);
      sizes[to] += magnitude(factor.hi) * sizes[from];
    }
  }

  const Monomials& basis;
  const std::size_t count;

 private:
  /// Term t's products with a combination of the terms on one side of it: whichever lie in a row.
  [[nodiscard]] Number half_of_row(std::size_t t, const Number* coefficients,
                                   std::size_t length) const {
    if constexpr (sizeof(T) == sizeof(double)) {
      if (is_tiled(basis))
        return dot(job_.sums.values + linear_place(basis.term_count, t, t) + 1,
                   coefficients + t + 1, length - t - 1);
    }
    Number sum{};
    for (std::size_t k = 0; k < t; ++k) sum = add_product(sum, coefficients[k], gram(t, k));
    return sum;
  }

  const SolveJob<T>& job_;
  T* norms_;
  Unit<T>* units_;
  T* jitters_;
  Number* zeros_;
  T headroom_{};
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
