#include "moments/describe.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/scaling.hpp"

namespace sigmafit {
namespace {

constexpr double undefined = std::numeric_limits<double>::quiet_NaN();

}  // namespace

Description::Description(const Moments& moments, const Cohort& cohort)
    : moments_(moments), cohort_(cohort) {
  const Sums& sums = cohort.sums;
  for (std::size_t j = 0; j < sums.scalings.size(); ++j) {
    means_.push_back(sums.values[sums.basis->column_sum(j)] / sums.weight());
    const DD squares = centred_product(j, j);
    inverse_norms_.push_back(squares.hi > 0 ? inverse_sqrt(squares) : DD{undefined, 0});
  }
}

DD Description::in_seconds(DD value, std::size_t column) const {
  if (cohort_.sums.rows == 0) return {undefined, 0};
  const std::size_t predictors = moments_.basis().predictors;
  if (column >= predictors) column = predictors + cohort_.targets[column - predictors];
  return moments_.types[column].is_time() ? value / DD{nanoseconds_per_second, 0} : value;
}

DD Description::centred_product(std::size_t a, std::size_t b) const {
  const Sums& sums = cohort_.sums;
  const Basis& basis = *sums.basis;
  if (a > b) std::swap(a, b);
  std::size_t product = basis.column_square(a);
  if (a != b) product = b < basis.predictors ? basis.times(1 + a, b) : basis.column_sum(b) + 1 + a;
  return add_product(sums.values[product], -means_[a], sums.values[basis.column_sum(b)]);
}

double Description::least(std::size_t column) const {
  return in_seconds(cohort_.sums.scalings[column].least, column).hi;
}

double Description::greatest(std::size_t column) const {
  return in_seconds(cohort_.sums.scalings[column].greatest, column).hi;
}

double Description::mean(std::size_t column) const {
  const Scaling& scaling = cohort_.sums.scalings[column];
  const DD mean = means_[column] - locate_zero(scaling);
  return times_power_of_two(in_seconds(mean, column).hi, scaling.exponent);
}

double Description::spread(std::size_t column) const {
  const double variance = (centred_product(column, column) / cohort_.sums.weight()).hi;
  return times_power_of_two(in_seconds({std::sqrt(std::max(variance, 0.0)), 0}, column).hi,
                            cohort_.sums.scalings[column].exponent);
}

double Description::covariance(std::size_t a, std::size_t b) const {
  const Sums& sums = cohort_.sums;
  if (sums.rows < 2) return undefined;
  const DD freedom = sums.weight() - DD{sums.weight_sums.squared_weights, 0} / sums.weight();
  // Below this, one weight so dwarfs the rest that the difference is rounding noise.
  if (freedom.hi <= 0x1p-40 * sums.weight().hi) return undefined;
  return times_power_of_two(in_seconds(in_seconds(centred_product(a, b) / freedom, a), b).hi,
                            sums.scalings[a].exponent + sums.scalings[b].exponent);
}

double Description::correlation(std::size_t a, std::size_t b) const {
  const DD r = centred_product(a, b) * inverse_norms_[a] * inverse_norms_[b];
  return std::clamp(r.hi, -1.0, 1.0);
}

}  // namespace sigmafit
