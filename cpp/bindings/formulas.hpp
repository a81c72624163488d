// Programs of expressions, the sums of formulas, and their solution.
#pragma once

#include <pybind11/pybind11.h>

namespace sigmafit {

void bind_formulas(pybind11::module_& module);

}  // namespace sigmafit
