// A fit's orthonormal combinations of its terms, which are called directions here.
//
// Along them the classical covariance is the identity times the error variance, and any other is a
// well-conditioned matrix. The variance of a fitted value is the sum of their squares at its row.
#pragma once

#include "fit/design.hpp"
#include "fit/matrix.hpp"
#include "fit/solution.hpp"

namespace sigmafit {

std::size_t cohort_of(const Solution& solution, std::size_t target);

/// Rows of `solution.terms`. The solution must hold its covariance.
const std::vector<DD>& directions_of(const Solution& solution, std::size_t target);

/// That of a polynomial too. Each target has its working terms.
std::shared_ptr<const DesignFit> as_design(const Solution& solution);

/// U M U' for a target's directions U, and a symmetric matrix M over its shifted terms.
Matrix along_directions(const Solution& solution, std::size_t target, const Matrix& matrix,
                        const Schedule& schedule);

struct Coordinates {
  std::vector<double> of_target;  ///< less its origin, in the unit of its Outcome
  std::vector<double> of_constant;
  double origin;
};

Coordinates coordinates_of(const Solution& solution, std::size_t target);

}  // namespace sigmafit
