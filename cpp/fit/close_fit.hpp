// Mends rounded sums in which the other predictors all but explain a target, or a few predictors.
//
// There the rounding error of their Gram matrix G swamps what they leave. So a second pass, at a
// few products per value, sums each such column's residuals r = y - Xc, and its sums are built from
// them: X'y = X'r + Gc, and for two such columns y'z = r'q + d'X'r + c'X'z, where q = z - Xd. The
// same G then cancels when they are solved.
#pragma once

#include <optional>

#include "moments/moments.hpp"
#include "pass/driver.hpp"

namespace sigmafit {

/// A cohort's columns that need their residuals. They count the constant, the predictors and its
/// targets.
struct CloseFits {
  std::vector<std::uint32_t> columns;
  std::vector<DD> coefficients;   ///< for each of them, of all shifted terms
  std::vector<double> most_left;  ///< for each of them, of its squares
};

/// One for each cohort, which is empty if its sums are sound. Nothing if only exact sums will do,
/// or if they are cheaper. Without `heeds_targets`, those need not be sound.
std::optional<std::vector<CloseFits>> find_close_fits(const Moments& moments, bool heeds_targets,
                                                      const Schedule& schedule);

/// The source must be the one that the moments were taken from. It is rewound if it is needed.
/// Returns false, and spoils the moments, if a predictor that seemed redundant is not quite so.
bool resum_close_fits(const std::vector<CloseFits>& fits, Source& source, const Schedule& schedule,
                      Moments& moments);

}  // namespace sigmafit
