// The sums of each of a few folds, by the sinks that serve a single fit.
//
// The table of groups serves any number of folds, but has only exact products of explicit columns.
#pragma once

#include "moments/tally_sink.hpp"
#include "stages/row_split.hpp"

namespace sigmafit {

constexpr std::size_t few_folds = 20;

/// Of degree 1. Rounded products are tried as in `accumulate`.
std::vector<Moments> accumulate_folds(Source& source, RowSplit& split, Missing missing,
                                      const Schedule& schedule);

std::vector<TermSums> accumulate_folds(Source& source, RowSplit& split,
                                       const std::vector<TermShape>& terms,
                                       const std::vector<std::shared_ptr<Codes>>& factors,
                                       Missing missing, const Schedule& schedule);

}  // namespace sigmafit
