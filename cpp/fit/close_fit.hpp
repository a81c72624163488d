// Mends rounded sums whose targets the predictors all but explain.
//
// There the rounding error of the Gram matrix G swamps the residual sum of squares. So a second
// pass, at a few products per value, sums the residuals r = y - Xc of the fit so far, and the
// target's sums are built from them: X'y = X'r + Gc, and y'y = r'r + c'(X'r + X'y). The same G
// then cancels when they are solved.
#pragma once

#include "moments/moments.hpp"
#include "pass/driver.hpp"

namespace sigmafit {

/// Whether that is possible, and cheaper than exact sums.
bool can_resum_targets(const Moments& moments);

/// The source must be at its start, and be the one that the moments were taken from.
Moments resum_targets(Moments moments, Source& source, const Schedule& schedule);

}  // namespace sigmafit
