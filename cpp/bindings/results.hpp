// Moments and Solution as Python sees them: immutable, and read through arrays.
#pragma once

#include "bindings/arrays.hpp"
#include "fit/solution.hpp"

namespace sigmafit {

/// Each key as a whole number, whether it has a label instead, and those labels.
py::tuple keys_of(std::size_t count, const std::function<std::uint64_t(std::size_t)>& word_of,
                  const std::function<std::string(std::size_t)>& label_of);

void bind_moments(py::module_& module);
void bind_solution(py::module_& module);

/// Each term's predictors, with repeats.
std::vector<std::vector<std::uint32_t>> monomials_of(const Basis& basis, const Model& model);

std::vector<Quantity> quantities_of(const std::vector<ColumnType>& types);

/// The parameters of the model's terms: a vector if `flat`, else a row per target.
py::array_t<double> params_of(const Solution& solution, bool flat);

/// The solution, its parameters, and whether they call for a warning: all that a small fit needs,
/// so that it crosses into C++ once.
py::tuple present(Solution solution, bool flat);

}  // namespace sigmafit
