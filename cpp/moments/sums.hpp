// The sufficient statistics of one set of rows.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "kernels/sums_view.hpp"
#include "moments/basis.hpp"

namespace sigmafit {

/// Weighted sums of products of shifted, scaled columns, over rows that are complete in all.
struct Sums {
  std::shared_ptr<const Basis> basis;
  std::uint64_t rows = 0;
  std::uint64_t dropped = 0;
  WeightSums<double> weight_sums{};
  std::vector<Scaling> scalings;  ///< the predictors, then the targets
  std::vector<DD> values;         ///< one per monomial, then the targets'; see Monomials

  /// The sums of no rows.
  Sums(std::shared_ptr<const Basis> basis, std::size_t targets);

  [[nodiscard]] std::size_t targets() const { return scalings.size() - basis->predictors; }
  [[nodiscard]] DD weight() const { return values[0]; }
  /// Of a column's coordinates, in float64.
  [[nodiscard]] double mean(std::size_t column) const {
    return values[basis->column_sum(column)].hi / weight().hi;
  }
  [[nodiscard]] double variance(std::size_t column) const {
    return values[basis->column_square(column)].hi / weight().hi - mean(column) * mean(column);
  }
  [[nodiscard]] SumsView<const double> view() const {
    return {targets(), &weight_sums, scalings.data(), values.data()};
  }

  /// The same rows for the chosen predictors, on which `sub_basis` is built, and targets.
  [[nodiscard]] Sums select(std::shared_ptr<const Basis> sub_basis,
                            std::span<const std::uint32_t> predictors,
                            std::span<const std::uint32_t> chosen_targets) const;

  /// Adds other rows of the same columns.
  Sums& operator+=(Sums other);
};

/// The place in linear sums of the product of `a <= b`, counting the constant, the predictors and
/// the targets. They must not be two different targets.
inline std::size_t place_of_product(const Basis& basis, std::size_t a, std::size_t b) {
  const std::size_t terms = basis.term_count;
  return b < terms ? linear_place(terms, a, b)
                   : basis.target_offset(b - terms) + (a < terms ? a : terms);
}

}  // namespace sigmafit
