// From rows of columns and codes to their PanelSums.
#pragma once

#include "moments/panel/sums.hpp"
#include "pass/screen.hpp"

namespace sigmafit {

/// The source's predictors end with the codes of each column of each factor. Those are closed by
/// this pass.
PanelSums accumulate_panel(Source& source,
                           const std::vector<std::vector<std::shared_ptr<Codes>>>& factors,
                           Missing missing, const Schedule& schedule);

}  // namespace sigmafit
