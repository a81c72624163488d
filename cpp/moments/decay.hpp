// Forgetting: the weights of all rows in some sums shrink by one factor.
#pragma once

#include "moments/panel/sums.hpp"

namespace sigmafit {

/// For sums of one target that have rows, and may go on forgetting for ever.
void forget(const Basis& basis, SumsView<double> sums, double halflives);

/// The factor is above 0 and at most 1. Weights stop shrinking at the end of float64's range.
Moments decayed(Moments moments, double factor);
TermSums decayed(TermSums sums, double factor);
PanelSums decayed(PanelSums sums, double factor);

}  // namespace sigmafit
