// The short cut for a factor of many levels, whose cost grows only with their number.
//
// The other columns are fitted about their means within each level (Frisch, Waugh and Lovell). The
// base level keeps its means, so that the intercept is its own. Each other level's coefficient is
// then what that fit leaves of the level's mean.
#pragma once

#include "fit/assembly.hpp"
#include "fit/solution.hpp"

namespace sigmafit {

/// Nothing unless the design has such a factor, and is plainly of full rank but for empty columns.
/// The errors always come too, since most of their work is done by then. Which column of a
/// dependent set is aliased depends on their order, which this would change.
std::optional<Solution> solve_by_elimination(const Assembly& assembly, const Design& design,
                                             const Model& model, Detail detail,
                                             std::size_t least_levels, const Schedule& schedule);

}  // namespace sigmafit
