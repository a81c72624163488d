// The columns that the solver factors: the shifted terms, or without an intercept their
// combinations that vanish at the origin.
#pragma once

#include "solve/origin_constraint.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

template <class T>
class Design {
 public:
  using Number = Pair<T>;

  Design(Arena& arena, const ShiftedTerms<T>& terms, const SolveJob<T>& job)
      : terms_(terms), job_(job), constraint_(arena, terms) {}

  /// Writes column t's products with the earlier columns, and returns its square. Call it for
  /// each column in order, with `settle` between.
  Number column(std::size_t t, Number* products) {
    for (std::size_t k = 0; k < t; ++k) products[k] = terms_.gram(k, t);
    const Number square = terms_.gram(t, t);
    return job_.intercept ? square : constraint_.propose(t, products, square);
  }

  void settle(std::size_t t, Mask<T> left_out) {
    if (!job_.intercept) constraint_.settle(t, left_out);
  }

  /// The same for a target, once all columns are settled.
  Number target(std::size_t k, Number* products) const {
    const Number* cross = job_.sums.values + terms_.basis.target_offset(k);
    for (std::size_t t = 0; t < terms_.count; ++t) products[t] = cross[t];
    const Number square = cross[terms_.basis.term_count];
    if (job_.intercept) return square;
    return constraint_.restrict(products, terms_.count, square, widened(T{} + 1), -share(k));
  }

  /// Turns a combination of the first `count` columns into one of the shifted terms.
  void lift(Number* coefficients, std::size_t count) const {
    if (!job_.intercept) constraint_.lift(coefficients, count, Number{});
  }

  /// The same for the fit of a target.
  void lift_fit(Number* coefficients, std::size_t k) const {
    if (!job_.intercept) constraint_.lift(coefficients, terms_.count, share(k));
  }

 private:
  [[nodiscard]] Number share(std::size_t k) const {
    return constraint_.share_of_carrier(job_.sums.frames[terms_.basis.predictors + k]);
  }

  const ShiftedTerms<T>& terms_;
  const SolveJob<T>& job_;
  OriginConstraint<T> constraint_;
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
