// Moments and Solution as Python sees them: immutable, and read through arrays.
#pragma once

#include "bindings/arrays.hpp"
#include "solution.hpp"

namespace sigmafit {

void bind_moments(py::module_& module);
void bind_solution(py::module_& module);

/// The parameters of the model's terms: a vector if `flat`, else a row per target.
py::array_t<double> params_of(const Solution& solution, bool flat);

}  // namespace sigmafit
