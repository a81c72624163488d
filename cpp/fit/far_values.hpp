// A row that is far enough out overflows in the fitted rows' scaling, although its fitted value may
// not. So far out, the coefficients in the caller's units lose nothing.
#pragma once

#include <span>

#include "pass/block.hpp"

namespace sigmafit {

/// One target's model. A coefficient of NaN counts as 0.
struct FarModel {
  const Monomials& basis;
  std::span<const double> params;
  const ColumnType* types;  ///< of the predictors
  ColumnType target;
};

/// The row's fitted value, or its residual if there are observed values. It is infinite only if it
/// is out of range, and NaN if a value is missing.
double far_value(const FarModel& model, const Block& block, std::size_t row, Column observed);

}  // namespace sigmafit
