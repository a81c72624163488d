#pragma once

#include <pybind11/pybind11.h>

namespace sigmafit {

/// Absorbed factors and instruments.
void bind_panels(pybind11::module_& module);

}  // namespace sigmafit
