#pragma once

#include <pybind11/pybind11.h>

namespace sigmafit {

/// The CSV source, and the parts of it that Python uses to settle a file's layout.
void bind_csv(pybind11::module_& module);

}  // namespace sigmafit
