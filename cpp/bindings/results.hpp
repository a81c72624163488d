// Moments and Solution as Python sees them: immutable, and read through arrays.
#pragma once

#include "bindings/arrays.hpp"
#include "solution.hpp"

namespace sigmafit {

/// The degree, the intercept and the ridge.
using ModelTuple = std::tuple<std::size_t, bool, double>;

inline Model model_of(const ModelTuple& fields) {
  return {std::get<0>(fields), std::get<1>(fields), std::get<2>(fields)};
}
inline ModelTuple tuple_of(const Model& model) {
  return {model.degree, model.intercept, model.ridge};
}

void bind_moments(py::module_& module);
void bind_solution(py::module_& module);

/// Each term's predictors, with repeats.
std::vector<std::vector<std::uint32_t>> factors_of(const Basis& basis, const Model& model);

std::vector<int> quantities_of(const std::vector<ColumnType>& types);

/// The parameters of the model's terms: a vector if `flat`, else a row per target.
py::array_t<double> params_of(const Solution& solution, bool flat);

}  // namespace sigmafit
