// Branch and bound over the tree of dropped columns (Gatu and Kontoghiorghes, 2006).
#pragma once

#include "fit/paths/candidates.hpp"

namespace sigmafit {

/// `triangle` is the R of so many independent columns and the target, by rows. Returns for each
/// size from 1 to `most` the subset with the least residual, with a bit for each column.
std::vector<std::uint64_t> search_subsets(const std::vector<double>& triangle, std::size_t columns,
                                          std::size_t most, SearchProgress& progress);

}  // namespace sigmafit
