#include "bindings/inference.hpp"

#include <pybind11/stl.h>

#include <cmath>

#include "bindings/pass.hpp"
#include "fit/diagnostics.hpp"
#include "fit/evaluate.hpp"
#include "fit/robust/sandwich.hpp"
#include "stages/required_keys.hpp"

namespace sigmafit {
namespace {

using Doubles = py::array_t<double, py::array::c_style | py::array::forcecast>;

std::vector<Sandwich> sandwiches(py::handle rows, std::size_t threads, py::handle watcher,
                                 const Solution& solution, unsigned leverage_power,
                                 std::optional<std::vector<std::size_t>> lags,
                                 std::vector<std::optional<std::size_t>> same_as, bool is_exact) {
  const Pass pass(rows, threads, watcher);
  const WithoutGil released;
  return with_required_keys(pass.source(), Missing::drop, [&](Source& source) {
    return sandwiches_of(solution, {leverage_power, lags, same_as, is_exact}, source,
                         pass.schedule());
  });
}

py::array_t<double> rounded_square(const Matrix& matrix) {
  return tabulate(matrix.width, matrix.width, [&](std::size_t i, std::size_t j) {
    return matrix.entries[i * matrix.width + j].hi;
  });
}

std::optional<py::array_t<double>> exact_root(const Sandwich& sandwich) {
  std::optional<Matrix> root;
  {
    const WithoutGil released;
    root = root_of(sandwich.middle, check_signals);
  }
  return root ? std::optional(rounded_square(*root)) : std::nullopt;
}

Predicted interval(py::handle rows, std::size_t threads, py::handle watcher,
                   const Solution& solution, std::vector<double> widths, bool for_new_rows,
                   const std::optional<std::vector<Doubles>>& mixings) {
  const Pass pass(rows, threads, watcher);
  Band band{{}, std::move(widths), for_new_rows};
  std::vector<std::span<const double>> own;
  for (std::size_t k = 0; mixings && k < mixings->size(); ++k)
    own.emplace_back((*mixings)[k].data(), static_cast<std::size_t>((*mixings)[k].size()));
  return pass.per_row(
      3 * solution.outcomes.size(), solution.terms, [&](const Destination& destination) {
        const auto count = pass.source().rows();
        if (own.empty())
          band.uncertainties = classical_uncertainties(solution, count, pass.schedule());
        for (std::size_t k = 0; k < own.size(); ++k)
          band.uncertainties.push_back(
              mixed_uncertainty(solution, k, own[k], count, pass.schedule()));
        return predict(solution, &band, pass.source(), destination, pass.schedule());
      });
}

Predicted influence(py::handle rows, std::size_t threads, py::handle watcher,
                    const Solution& solution) {
  const Pass pass(rows, threads, watcher);
  return pass.per_row(2 * solution.outcomes.size(), solution.terms,
                      [&](const Destination& destination) {
                        with_required_keys(pass.source(), Missing::drop, [&](Source& source) {
                          write_influence(solution, source, destination, pass.schedule());
                        });
                        return std::uint64_t{0};
                      });
}

auto durbin_watson_of(py::handle rows, std::size_t threads, py::handle watcher,
                      const Solution& solution) {
  const Pass pass(rows, threads, watcher);
  const WithoutGil released;
  return with_required_keys(pass.source(), Missing::drop, [&](Source& source) {
    return durbin_watson(solution, source, pass.schedule());
  });
}

py::tuple coordinates(const Solution& solution, std::size_t target) {
  const Coordinates found = coordinates_of(solution, target);
  return py::make_tuple(array_of(found.of_target), array_of(found.of_constant), found.origin);
}

/// For a polynomial in one predictor, as pairs of words: the coefficients, and the origin and the
/// exponent of the predictor and of the target.
py::tuple shifted_form(const Solution& solution, std::size_t target) {
  const auto pair_of = [](DD x) { return std::pair(x.hi, x.lo); };
  const Sums sums = sums_of_target(*solution.moments, target);
  py::list coefficients;
  for (const DD x : std::span(solution.shifted).subspan(target * solution.terms, solution.terms))
    coefficients.append(pair_of(x));
  py::list scalings;
  for (const Scaling& scaling : sums.scalings)
    scalings.append(py::make_tuple(pair_of(scaling.origin), static_cast<int>(scaling.exponent)));
  return py::make_tuple(coefficients, scalings);
}

}  // namespace

void bind_inference(py::module_& module) {
  py::class_<Sandwich>(module, "Sandwich")
      .def_property_readonly("middle", [](const Sandwich& it) { return rounded_square(it.middle); })
      .def_readonly("is_rounded", &Sandwich::is_rounded)
      .def("exact_root", exact_root)
      .def_readonly("clusters", &Sandwich::clusters)
      .def_readonly("nested", &Sandwich::nested)
      .def_readonly("pinned_rows", &Sandwich::pinned_rows)
      .def_property_readonly("totals", [](const Sandwich& it) {
        return py::make_tuple(it.totals.rows, it.totals.sum, it.totals.squares);
      });
  def_pass(module, "sandwiches", sandwiches, "solution", "leverage_power", "lags", "same_as",
           "is_exact");
  def_pass(module, "interval", interval, "solution", "widths", "for_new_rows", "mixings");
  def_pass(module, "influence", influence, "solution");
  def_pass(module, "durbin_watson", durbin_watson_of, "solution");
  module.def("coordinates", coordinates);
  module.def("shifted_form", shifted_form);
}

}  // namespace sigmafit
