#pragma once

#include <pybind11/pybind11.h>

namespace sigmafit {

/// Folds, the lasso and subsets.
void bind_paths(pybind11::module_& module);

}  // namespace sigmafit
