#include "bindings/results.hpp"

#include <pybind11/stl.h>

#include <cmath>
#include <cstring>

#include "bindings/pass.hpp"
#include "fit/design_solution.hpp"
#include "kernels/members/records.hpp"
#include "moments/decay.hpp"
#include "moments/describe.hpp"
#include "moments/serialize.hpp"
#include "pass/levels.hpp"

namespace sigmafit {
namespace {

/// Where a target's sums are.
struct Place {
  std::size_t cohort;
  std::size_t column;  ///< among the cohort's
};

/// Without targets, the one cohort's.
std::vector<Place> places_of(const Moments& moments) {
  std::vector<Place> places(std::max<std::size_t>(moments.targets(), 1));
  for (std::size_t c = 0; c < moments.cohorts.size(); ++c) {
    const std::vector<std::uint32_t>& targets = moments.cohorts[c].targets;
    for (std::size_t i = 0; i < targets.size(); ++i)
      places[targets[i]] = {c, moments.basis().predictors + i};
  }
  return places;
}

std::vector<Description> descriptions_of(const Moments& moments) {
  std::vector<Description> descriptions;
  descriptions.reserve(moments.cohorts.size());
  for (const Cohort& cohort : moments.cohorts) descriptions.emplace_back(moments, cohort);
  return descriptions;
}

template <class Value>
auto per_target(Value value) {
  return [value](const Moments& moments) {
    const auto places = places_of(moments);
    return tabulate(places.size(),
                    [&](std::size_t k) { return value(moments.cohorts[places[k].cohort].sums); });
  };
}

/// For each target: a statistic of each predictor, and then of the target.
auto per_column(double (Description::*statistic)(std::size_t) const) {
  return [statistic](const Moments& moments) {
    const auto places = places_of(moments);
    const auto descriptions = descriptions_of(moments);
    const std::size_t predictors = moments.basis().predictors;
    return tabulate(places.size(), predictors + 1, [&](std::size_t k, std::size_t j) {
      return (descriptions[places[k].cohort].*statistic)(j < predictors ? j : places[k].column);
    });
  };
}

/// The same for each pair of those columns. Without targets, of the predictors alone.
auto per_pair(double (Description::*statistic)(std::size_t, std::size_t) const) {
  return [statistic](const Moments& moments) {
    const auto places = places_of(moments);
    const auto descriptions = descriptions_of(moments);
    const std::size_t predictors = moments.basis().predictors;
    const std::size_t width = predictors + (moments.targets() > 0 ? 1 : 0);
    py::array_t<double> matrices({places.size(), width, width});
    auto entry = matrices.mutable_unchecked<3>();
    for (std::size_t k = 0; k < places.size(); ++k) {
      const auto column = [&](std::size_t j) { return j < predictors ? j : places[k].column; };
      for (std::size_t a = 0; a < width; ++a) {
        for (std::size_t b = a; b < width; ++b) {
          entry(k, a, b) = entry(k, b, a) =
              (descriptions[places[k].cohort].*statistic)(column(a), column(b));
        }
      }
    }
    return matrices;
  };
}

py::array_t<double> cross_correlation(const Moments& moments) {
  const auto places = places_of(moments);
  const auto descriptions = descriptions_of(moments);
  return tabulate(moments.basis().predictors, moments.targets(), [&](std::size_t v, std::size_t k) {
    return descriptions[places[k].cohort].correlation(v, places[k].column);
  });
}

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
  const auto places = places_of(*solution.moments);
  py::array_t<double> outcomes({places.size(), ResultLayout::params});
  for (std::size_t k = 0; k < places.size(); ++k) {
    const Sums& sums = solution.moments->cohorts[places[k].cohort].sums;
    double* const result = outcomes.mutable_data(k);
    ResultLayout::count(result, sums.view(), static_cast<double>(sums.rows),
                        static_cast<double>(sums.dropped));
    std::memcpy(result + ResultLayout::outcome, &solution.outcomes[k], sizeof(Outcome<double>));
  }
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

py::bytes moments_bytes(const Moments& moments) {
  std::string bytes;
  serialize(moments, bytes);
  return bytes;
}

Moments from_bytes(const py::bytes& payload, bool is_rounded) {
  auto bytes = static_cast<std::string_view>(payload);
  Moments moments = deserialize(bytes);
  if (!bytes.empty()) throw py::value_error("bytes follow the sums");
  moments.is_rounded = is_rounded;
  return moments;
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

std::vector<Quantity> quantities_of(const std::vector<ColumnType>& types) {
  std::vector<Quantity> quantities(types.size());
  std::ranges::transform(types, quantities.begin(), [](ColumnType type) {
    return type.is_time() ? type.quantity : Quantity::number;
  });
  return quantities;
}

py::array_t<double> params_of(const Solution& solution, bool flat) {
  return per_term(solution, solution.params, flat);
}

py::tuple present(Solution solution, bool flat) {
  auto params = params_of(solution, flat);
  const bool warn = needs_warning(solution);
  return py::make_tuple(std::move(solution), std::move(params), warn);
}

py::tuple keys_of(std::size_t count, const std::function<std::uint64_t(std::size_t)>& word_of,
                  const std::function<std::string(std::size_t)>& label_of) {
  py::list labels;
  for (std::size_t i = 0; i < count; ++i) {
    if (!key_word::is_labelled(word_of(i))) continue;
    const std::string label = label_of(i);
    const auto text = py::reinterpret_steal<py::object>(PyUnicode_DecodeUTF8(
        label.data(), static_cast<py::ssize_t>(label.size()), "backslashreplace"));
    if (!text) throw py::error_already_set();
    labels.append(text);
  }
  return py::make_tuple(
      tabulate(count, [&](auto i) { return static_cast<std::int64_t>(word_of(i)); }),
      tabulate(count, [&](auto i) { return key_word::is_labelled(word_of(i)); }), labels);
}

void bind_moments(py::module_& module) {
  const auto count = [](std::uint64_t rows) { return static_cast<std::int64_t>(rows); };
  py::class_<Moments, std::shared_ptr<Moments>>(module, "Moments")
      .def_property_readonly("predictors", [](const Moments& m) { return m.basis().predictors; })
      .def_property_readonly("degree", [](const Moments& m) { return m.basis().degree; })
      .def_property_readonly("targets", &Moments::targets)
      .def_property_readonly("quantities", [](const Moments& m) { return quantities_of(m.types); })
      .def_readonly("is_rounded", &Moments::is_rounded)
      .def("rows", per_target([=](const Sums& sums) { return count(sums.rows); }))
      .def("dropped", per_target([=](const Sums& sums) { return count(sums.dropped); }))
      .def("weight", per_target([](const Sums& sums) { return sums.weight().hi; }))
      .def("weight_exponent",
           per_target([](const Sums& sums) { return sums.weight_sums.weight_exponent; }))
      .def("least", per_column(&Description::least))
      .def("greatest", per_column(&Description::greatest))
      .def("mean", per_column(&Description::mean))
      .def("spread", per_column(&Description::spread))
      .def("covariance", per_pair(&Description::covariance))
      .def("correlation", per_pair(&Description::correlation))
      .def("cross_correlation", cross_correlation)
      .def("select",
           [](const Moments& m, const std::vector<std::uint32_t>& predictors) {
             return m.select(predictors);
           })
      .def("plus", [](Moments sum, const Moments& other) { return std::move(sum += other); })
      .def("decayed", py::overload_cast<Moments, double>(decayed))
      .def("to_bytes", moments_bytes)
      .def_static("from_bytes", from_bytes)
      .def(py::pickle([](const Moments& m) { return std::pair(moments_bytes(m), m.is_rounded); },
                      [](const std::pair<py::bytes, bool>& state) {
                        return from_bytes(state.first, state.second);
                      }));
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
      .def("unit_errors", unit_errors)
      .def("covariance_roots", covariance_roots);
}

}  // namespace sigmafit
