// What the rows of a fit say about it.
#pragma once

#include <array>

#include "fit/solution.hpp"
#include "pass/row_sink.hpp"

namespace sigmafit {

/// For each input row, the targets' leverages and then their residuals times the root of the row's
/// weight, in the units of their Outcomes. A row that is not used gets NaN.
void write_influence(const Solution& solution, Source& source, const Destination& destination,
                     const Schedule& schedule);

/// For each target, over its usable rows in input order: their number, the sum of their squared
/// residuals, and that of the squared steps between those.
std::vector<std::array<double, 3>> durbin_watson(const Solution& solution, Source& source,
                                                 const Schedule& schedule);

}  // namespace sigmafit
