// Fits the window that ends at each row.
#pragma once

#include "many/members.hpp"
#include "sources/array_source.hpp"

namespace sigmafit {

/// Writes a result per row and target. A window as long as the input expands.
void fit_rolling(const MemberPlan& plan, const Segment& rows, std::size_t window, Missing missing,
                 double* results, MemberCounts& counts, const Schedule& schedule);

}  // namespace sigmafit
