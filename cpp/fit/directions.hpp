// A fit's orthonormal combinations of its terms, which are called directions here.
//
// Along them the classical covariance is the identity times the error variance, and any other is a
// well-conditioned matrix. The variance of a fitted value is the sum of their squares at its row.
#pragma once

#include "fit/design.hpp"
#include "fit/solution.hpp"

namespace sigmafit {

/// Rows of `width` numbers.
struct Matrix {
  std::size_t width = 0;
  std::vector<DD> entries;

  DD& at(std::size_t row, std::size_t column) { return entries[row * width + column]; }
  static Matrix zeros(std::size_t height, std::size_t width);
};

/// Zeros in `left`, which has as many columns as `right` has rows, cost nothing.
std::vector<DD> product_of(std::span<const DD> left, std::span<const DD> right,
                           std::size_t right_width, const Schedule& schedule);

std::vector<DD> transposed(std::span<const DD> rows, std::size_t width);

std::size_t cohort_of(const Solution& solution, std::size_t target);

/// Rows of `solution.terms`. The solution must hold its covariance.
const std::vector<DD>& directions_of(const Solution& solution, std::size_t target);

/// That of a polynomial too. Each target has its working terms.
std::shared_ptr<const DesignFit> as_design(const Solution& solution);

/// U M U' for a target's directions U, and a symmetric matrix M over its shifted terms.
std::vector<DD> along_directions(const Solution& solution, std::size_t target, const Matrix& matrix,
                                 const Schedule& schedule);

struct Coordinates {
  std::vector<double> of_target;  ///< less its origin, in the unit of its Outcome
  std::vector<double> of_constant;
  double origin;
};

Coordinates coordinates_of(const Solution& solution, std::size_t target);

}  // namespace sigmafit
