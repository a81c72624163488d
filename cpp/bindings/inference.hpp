// Robust errors, diagnostics, and what tests of hypotheses need.
#pragma once

#include <pybind11/pybind11.h>

namespace sigmafit {

void bind_inference(pybind11::module_& module);

}  // namespace sigmafit
