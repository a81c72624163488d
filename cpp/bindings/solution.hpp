// A Solution as Python sees it: immutable, and read through arrays.
#pragma once

#include "bindings/arrays.hpp"
#include "fit/solution.hpp"

namespace sigmafit {

void bind_solution(py::module_& module);

/// Each term's predictors, with repeats.
std::vector<std::vector<std::uint32_t>> monomials_of(const Basis& basis, const Model& model);

/// The parameters of the model's terms: a vector if `flat`, else a row per target.
py::array_t<double> params_of(const Solution& solution, bool flat);

/// The solution, its parameters, and whether they call for a warning: all that a small fit needs,
/// so that it crosses into C++ once.
py::tuple present(Solution solution, bool flat);

}  // namespace sigmafit
