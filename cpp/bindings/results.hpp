// Moments and Solution as Python sees them: immutable, and read through arrays.
#pragma once

#include "bindings/arrays.hpp"
#include "fit/solution.hpp"

namespace sigmafit {

void bind_moments(py::module_& module);
void bind_solution(py::module_& module);

/// Each term's predictors, with repeats.
std::vector<std::vector<std::uint32_t>> factors_of(const Basis& basis, const Model& model);

std::vector<int> quantities_of(const std::vector<ColumnType>& types);

/// The parameters of the model's terms: a vector if `flat`, else a row per target.
py::array_t<double> params_of(const Solution& solution, bool flat);

}  // namespace sigmafit

/// A Model is the tuple (degree, intercept, ridge).
template <>
struct pybind11::detail::type_caster<sigmafit::Model> {
  PYBIND11_TYPE_CASTER(sigmafit::Model, const_name("tuple[int, bool, float]"));

  bool load(handle source, bool /*convert*/) {
    if (!PyTuple_Check(source.ptr()) || PyTuple_GET_SIZE(source.ptr()) != 3) return false;
    const auto field = [&](ssize_t i) { return handle(PyTuple_GET_ITEM(source.ptr(), i)); };
    value = {field(0).cast<std::size_t>(), field(1).cast<bool>(), field(2).cast<double>()};
    return true;
  }

  static handle cast(const sigmafit::Model& model, return_value_policy /*policy*/,
                     handle /*parent*/) {
    return pybind11::make_tuple(model.degree, model.intercept, model.ridge).release();
  }
};
