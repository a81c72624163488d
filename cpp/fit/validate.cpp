#include "fit/validate.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

#include "kernels/scaling.hpp"

namespace sigmafit {

double rms_error(std::vector<DD> coefficients, std::size_t degree, TargetSums fitted,
                 TargetSums held) {
  const Sums& sums = *held.sums;
  const Basis& basis = *sums.basis;

  // The model is rewritten in the scalings of the held rows, so that their sums need not move.
  std::vector<double> exponents(coefficients.size());
  for (std::size_t v = 0; v < basis.predictors; ++v) {
    const DD origin = locate(fitted.sums->scalings[v], sums.scalings[v].origin);
    basis.for_shifting_coefficients(v, degree, [&](std::size_t from, std::size_t to) {
      coefficients[to] = add_product(coefficients[to], origin, coefficients[from]);
    });
  }
  // A constant column's sums are 0 in any unit, and its own may be far off.
  const auto growth = [&](const Scaling& from, std::size_t column) {
    const bool is_zero = sums.values[basis.column_square(column)].hi == 0;
    return is_zero ? 0 : sums.scalings[column].exponent - from.exponent;
  };
  for (std::size_t t = 1; t < coefficients.size(); ++t) {
    const auto [parent, v] = basis.terms[t];
    exponents[t] = exponents[parent] + growth(fitted.sums->scalings[v], v);
    coefficients[t] = scaled(coefficients[t], power_of_two(exponents[t]));
  }
  coefficients[0] = coefficients[0] - locate(fitted.scaling(), held.scaling().origin);
  const double unit = power_of_two(growth(fitted.scaling(), basis.predictors + held.place));

  // |y - Xc|^2 = y'y + c'(X'Xc - 2 X'y)
  const DD* cross = &sums.values[basis.target_offset(held.place)];
  DD squares = scaled(cross[basis.term_count], unit * unit);
  for (std::size_t t = 0; t < coefficients.size(); ++t) {
    if (coefficients[t].hi == 0) continue;
    DD row = scaled(cross[t], -2 * unit);
    if (basis.degree == 1) {
      const DD* const own = &sums.values[linear_place(basis.term_count, t, t)];
      const DD later =
          kernel().solve.dot(own + 1, &coefficients[t] + 1, coefficients.size() - t - 1);
      row = add_product(row + scaled(later, 2.0), coefficients[t], *own);
    }
    for (std::size_t k = 0; basis.degree > 1 && k <= t; ++k) {
      row = add_product(row, scaled(coefficients[k], k < t ? 2.0 : 1.0),
                        sums.values[basis.product(t, k)]);
    }
    squares = add_product(squares, coefficients[t], row);
  }
  if (std::isnan(squares.hi)) return std::numeric_limits<double>::infinity();  // it overflowed
  return std::sqrt(std::max(squares.hi, 0.0) / sums.weight().hi);
}

std::vector<double> rms_errors(const Solution& solution, const Moments& rows) {
  const Moments& own = *solution.moments;
  if (rows.types.size() != own.types.size() || rows.basis().predictors != own.basis().predictors ||
      rows.basis().degree != own.basis().degree) {
    throw std::invalid_argument("the moments are not of the fit's columns");
  }
  std::vector<TargetSums> held(own.targets());
  rows.for_each_target(
      [&](std::size_t k, const Sums& sums, std::size_t place) { held[k] = {&sums, place}; });
  std::vector<double> errors(held.size(), std::numeric_limits<double>::quiet_NaN());
  own.for_each_target([&](std::size_t k, const Sums& sums, std::size_t place) {
    if (held[k].sums->rows == 0) return;
    const TargetSums fitted{&sums, place};
    const DD* first = &solution.shifted[k * solution.terms];
    const double error =
        rms_error({first, first + solution.terms}, solution.model.degree, fitted, held[k]);
    errors[k] = times_power_of_two(error / own.types[own.basis().predictors + k].ticks(),
                                   fitted.scaling().exponent);
  });
  return errors;
}

}  // namespace sigmafit
