#pragma once

#include <pybind11/pybind11.h>

namespace sigmafit {

void bind_faults(pybind11::module_& module);

}  // namespace sigmafit
