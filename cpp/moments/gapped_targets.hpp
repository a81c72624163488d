// Sums wide rows whose targets have gaps of their own.
//
// Each such target needs the predictors' sums over its own rows. The targets are halved again and
// again, and a row is summed once for the largest set in which no target lacks it. So with few gaps
// a target costs about as much as its gaps do, and nothing is subtracted.
#pragma once

#include "moments/moments.hpp"
#include "pass/driver.hpp"
#include "pass/held_rows.hpp"

namespace sigmafit {

/// The rows must have been screened for bad values.
Moments sum_gapped(const HeldRows& rows, const Layout& layout,
                   const std::shared_ptr<const Basis>& basis, Precision precision,
                   std::size_t threads);

}  // namespace sigmafit
