// The columns that the solver factors: the shifted terms, or without an intercept their
// combinations that vanish at the origin. Only kept columns take part, so that the work follows
// the rank.
#pragma once

#include "kernels/solve/origin_constraint.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

template <class T>
class Design {
 public:
  using Number = Pair<T>;

  Design(Arena& arena, const ShiftedTerms<T>& terms, const SolveJob<T>& job)
      : terms_(terms),
        job_(job),
        kept_(arena.take<std::size_t>(terms.count)),
        constraint_(arena, terms, kept_) {}

  void clear() {
    size_ = 0;
    if (!job_.intercept) constraint_.start();
  }

  /// The number of kept columns, and the term of each. The first is always the constant's.
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t term(std::size_t column) const { return kept_[column]; }

  /// Writes the products of term t's column with the kept ones, and returns its square.
  Number propose(std::size_t t, Number* products) {
    kept_[size_] = t;
    for (std::size_t i = 0; i < size_; ++i) products[i] = terms_.gram(kept_[i], t);
    const Number square = terms_.gram(t, t);
    return job_.intercept ? square : constraint_.propose(size_, products, square);
  }

  /// Keeps the proposed column. Some lanes may still leave it out of their model.
  void keep(Mask<T> left_out) {
    if (!job_.intercept) constraint_.settle(size_, left_out);
    ++size_;
  }

  /// As `propose` for a target, once all columns are settled.
  Number target(std::size_t k, Number* products) const {
    const Number* cross = job_.sums.values + terms_.basis.target_offset(k);
    for (std::size_t i = 0; i < size_; ++i) products[i] = cross[kept_[i]];
    const Number square = cross[terms_.basis.term_count];
    if (job_.intercept) return square;
    return constraint_.restrict(products, size_, square, widened(T{} + 1), -share(k));
  }

  /// Turns any column's products with the kept terms into those with the kept columns.
  void along_columns(Number* products) const {
    if (!job_.intercept)
      constraint_.restrict(products, size_, Number{}, widened(T{} + 1), Number{});
  }

  /// Turns a combination of the first `columns` columns, and `carried` times their last carrier,
  /// into one of the first `terms` shifted terms.
  void lift(Number* coefficients, std::size_t columns, std::size_t terms,
            Number carried = Number{}) const {
    if (!job_.intercept) constraint_.lift(coefficients, columns, carried);
    for (; terms > columns; --terms) {
      const bool is_kept = columns > 0 && kept_[columns - 1] == terms - 1;
      coefficients[terms - 1] = is_kept ? coefficients[--columns] : Number{};
    }
  }

  /// The same for the fit of a target.
  void lift_fit(Number* coefficients, std::size_t k) const {
    lift(coefficients, size_, terms_.count, job_.intercept ? Number{} : share(k));
  }

  /// How much of the carrier has the same value at the origin as a combination of shifted terms.
  [[nodiscard]] Number carrier_share(const Number* combination) const {
    return job_.intercept ? Number{} : constraint_.share_of_carrier(combination);
  }

 private:
  [[nodiscard]] Number share(std::size_t k) const {
    return constraint_.share_of_carrier(job_.sums.scalings[terms_.basis.predictors + k]);
  }

  const ShiftedTerms<T>& terms_;
  const SolveJob<T>& job_;
  std::size_t* kept_;
  std::size_t size_ = 0;
  OriginConstraint<T> constraint_;
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
