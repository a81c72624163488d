#include "bindings/solution.hpp"

#include <pybind11/stl.h>

#include <cmath>
#include <cstring>

#include "bindings/pass.hpp"
#include "fit/design_solution.hpp"
#include "kernels/members/records.hpp"

namespace sigmafit {
namespace {

py::array_t<double> per_term(const Solution& solution, const std::vector<double>& values,
                             bool flat) {
  const std::size_t first = solution.model.intercept ? 0 : 1;
  const std::size_t count = solution.terms - first;
  if (flat) return tabulate(count, [&](std::size_t t) { return values[first + t]; });
  return tabulate(solution.outcomes.size(), count, [&](std::size_t k, std::size_t t) {
    return values[k * solution.terms + first + t];
  });
}

/// A row per target, as a member's results start; see ResultLayout.
py::array_t<double> outcomes_of(const Solution& solution) {
  py::array_t<double> outcomes({solution.outcomes.size(), ResultLayout::params});
  solution.moments->for_each_target([&](std::size_t k, const Sums& sums, std::size_t) {
    double* const result = outcomes.mutable_data(k);
    ResultLayout::count(result, sums.view(), static_cast<double>(sums.rows),
                        static_cast<double>(sums.dropped));
    std::memcpy(result + ResultLayout::outcome, &solution.outcomes[k], sizeof(Outcome<double>));
  });
  return frozen(std::move(outcomes));
}

/// Where each of those numbers is.
py::dict outcome_places() {
  using Fields = Outcome<double>;
  const auto at = [](std::size_t offset) {
    return ResultLayout::outcome + offset / sizeof(double);
  };
  using namespace py::literals;
  return py::dict(
      "rows"_a = ResultLayout::rows, "dropped"_a = ResultLayout::dropped,
      "weight"_a = ResultLayout::weight, "weight_exponent"_a = ResultLayout::weight_exponent,
      "log_weights"_a = ResultLayout::log_weights, "rank"_a = at(offsetof(Fields, rank)),
      "centred"_a = at(offsetof(Fields, centred)), "total"_a = at(offsetof(Fields, total)),
      "regression"_a = at(offsetof(Fields, regression)),
      "residual"_a = at(offsetof(Fields, residual)), "exponent"_a = at(offsetof(Fields, exponent)),
      "out_of_range"_a = at(offsetof(Fields, out_of_range)));
}

/// Whether rows were dropped, a term is aliased or a parameter is out of range.
bool needs_warning(const Solution& solution) {
  return std::ranges::any_of(solution.moments->cohorts,
                             [](const Cohort& cohort) { return cohort.sums.dropped != 0; }) ||
         std::ranges::any_of(solution.params, [](double param) { return std::isnan(param); }) ||
         std::ranges::any_of(solution.outcomes,
                             [](const auto& outcome) { return outcome.out_of_range != 0; });
}

Solution solve_again(const Solution& solution, bool with_covariance, std::size_t threads) {
  const WithoutGil released;
  if (solution.is_final || (!with_covariance && !solution.errors.empty())) return solution;
  const Detail detail = with_covariance ? Detail::covariance : Detail::errors;
  if (const auto& fit = solution.design)
    return solve_design(fit->sums, fit->design, solution.model.ridge, detail,
                        {threads, check_signals}, fit->least_eliminated);
  return solve(solution.moments, solution.model, detail, {threads, check_signals});
}

py::array_t<double> sizes_of(const Solution& solution) {
  return tabulate(solution.outcomes.size(), [&](std::size_t k) {
    double size = 0;
    for (std::size_t t = 0; t < solution.terms; ++t)
      size += std::abs(solution.shifted[k * solution.terms + t].hi);
    return size;
  });
}

py::array_t<double> unit_errors(const Solution& solution) {
  if (solution.errors.empty()) throw py::value_error("the solution has no errors");
  return per_term(solution, solution.errors, false);
}

/// Per cohort, its targets and a matrix whose columns have the correlations of the parameters.
py::list covariance_roots(const Solution& solution) {
  const std::size_t first = solution.model.intercept ? 0 : 1;
  py::list roots;
  for (std::size_t c = 0; c < solution.orthonormal_unshifted.size(); ++c) {
    if (solution.orthonormal[c].empty()) continue;
    const auto entry = [&](std::size_t i, std::size_t t) {
      return solution.orthonormal_unshifted[c][i * solution.terms + first + t];
    };
    roots.append(py::make_tuple(
        solution.moments->cohorts[c].targets,
        tabulate(solution.orthonormal[c].size() / solution.terms, solution.terms - first, entry)));
  }
  return roots;
}

}  // namespace

std::vector<std::vector<std::uint32_t>> monomials_of(const Basis& basis, const Model& model) {
  std::vector<std::vector<std::uint32_t>> monomials(basis.below_degree[model.degree + 1]);
  for (std::size_t t = 1; t < monomials.size(); ++t) {
    monomials[t] = monomials[basis.terms[t].parent];
    monomials[t].push_back(basis.terms[t].predictor);
  }
  if (!model.intercept) monomials.erase(monomials.begin());
  return monomials;
}

py::array_t<double> params_of(const Solution& solution, bool flat) {
  return per_term(solution, solution.params, flat);
}

py::tuple present(Solution solution, bool flat) {
  auto params = params_of(solution, flat);
  const bool warn = needs_warning(solution);
  return py::make_tuple(std::move(solution), std::move(params), warn);
}

void bind_solution(py::module_& module) {
  module.attr("OUTCOME_PLACES") = outcome_places();
  py::class_<Solution>(module, "Solution")
      .def_property_readonly(
          "moments", [](const Solution& s) { return std::const_pointer_cast<Moments>(s.moments); })
      .def_property_readonly("model", [](const Solution& s) { return s.model; })
      .def("monomials", [](const Solution& s) { return monomials_of(s.moments->basis(), s.model); })
      .def("outcomes", outcomes_of)
      .def("with_errors", solve_again)
      .def("sizes", sizes_of)
      .def("unit_errors", unit_errors)
      .def("covariance_roots", covariance_roots);
}

}  // namespace sigmafit
