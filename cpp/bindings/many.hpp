#pragma once

#include <pybind11/pybind11.h>

namespace sigmafit {

/// Many fits at once.
void bind_many(pybind11::module_& module);

}  // namespace sigmafit
