#pragma once

#include <pybind11/pybind11.h>

namespace sigmafit {

/// Arrow streams, and text from Python as keys.
void bind_tables(pybind11::module_& module);

}  // namespace sigmafit
