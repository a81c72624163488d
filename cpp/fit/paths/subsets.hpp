// For each size from 1, some columns and their least-squares slopes. Sizes end at the rank.
#pragma once

#include "fit/paths/candidates.hpp"

namespace sigmafit {

constexpr std::size_t max_best_columns = 50;

/// Each adds the column that lowers the residual most.
std::vector<Slopes> forward_subsets(const Gram& gram, std::size_t most, SearchProgress& progress);

/// Each has the least residual of its size.
std::vector<Slopes> best_subsets(const Gram& gram, std::size_t most, SearchProgress& progress);

}  // namespace sigmafit
