// The extension module's functions. python/sigmafit/_core.pyi describes them.
#include <pybind11/native_enum.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <cmath>

#include "base/machine.hpp"
#include "bindings/csv.hpp"
#include "bindings/faults.hpp"
#include "bindings/formulas.hpp"
#include "bindings/inference.hpp"
#include "bindings/many.hpp"
#include "bindings/moments.hpp"
#include "bindings/panels.hpp"
#include "bindings/pass.hpp"
#include "bindings/paths.hpp"
#include "bindings/solution.hpp"
#include "bindings/tables.hpp"
#include "bindings/texts.hpp"
#include "fit/accumulate.hpp"
#include "fit/evaluate.hpp"
#include "fit/score.hpp"
#include "fit/validate.hpp"
#include "pass/sample.hpp"
#include "stages/required_keys.hpp"

namespace sigmafit {
namespace {

Moments accumulate_rows(py::handle rows, std::size_t threads, py::handle watcher,
                        std::size_t degree, Missing missing) {
  Pass pass(rows, threads, watcher);
  degree = std::max<std::size_t>(degree, 1);
  const Layout& layout = pass.source().layout();
  const auto unlocked = pass.unlock(Basis::count(layout.predictors, degree) + layout.targets());
  return with_required_keys(pass.source(), missing, [&](Source& source) {
    return accumulate(source, degree, missing, pass.schedule());
  });
}

py::tuple solve_moments(std::shared_ptr<Moments> moments, const Model& model, bool flat,
                        std::size_t threads) {
  Solution solution = [&] {
    const Unlocked unlocked(0, moments->basis().term_count + moments->targets());
    return solve(std::move(moments), model, Detail::coefficients, {threads, check_signals});
  }();
  return present(std::move(solution), flat);
}

py::tuple solve_for_least_norm(const Solution& solution, bool flat, std::size_t threads) {
  Model model = solution.model;
  model.least_norm = true;
  return solve_moments(std::const_pointer_cast<Moments>(solution.moments), model, flat, threads);
}

py::tuple fit_rows(py::handle rows, std::size_t threads, const Model& model, Missing missing,
                   bool flat) {
  auto moments =
      std::make_shared<Moments>(accumulate_rows(rows, threads, py::none(), model.degree, missing));
  return solve_moments(std::move(moments), model, flat, threads);
}

Predicted predict_rows(py::handle rows, std::size_t threads, py::handle watcher,
                       const Solution& solution) {
  Pass pass(rows, threads, watcher);
  return pass.per_row(
      solution.outcomes.size(), solution.terms, [&](const Destination& destination) {
        return predict(solution, nullptr, pass.source(), destination, pass.schedule());
      });
}

py::tuple sample_of(py::handle rows, std::size_t threads, py::handle watcher, std::size_t least,
                    bool only_usable) {
  Pass pass(rows, threads, watcher);
  const Layout& layout = pass.source().layout();
  GrowingArray kept;
  {
    const WithoutGil released;
    kept.append(with_required_keys(pass.source(), Missing::drop, [&](Source& source) {
      return sample_rows(source, least, only_usable, pass.schedule());
    }));
  }
  return py::make_tuple(kept.release(sample_width(layout)),
                        quantities_of(pass.source().final_layout().types));
}

/// For each model and target, the root mean squared error on the training and on the held rows.
py::array_t<double> validate_models(const std::shared_ptr<Moments>& training, const Moments& held,
                                    const std::vector<Model>& models) {
  std::vector<double> errors;
  {
    const WithoutGil released;
    for (const Model& model : models) {
      const Solution solution = solve(training, model, Detail::coefficients, {1, check_signals});
      for (const Moments* rows : {static_cast<const Moments*>(training.get()), &held}) {
        std::ranges::copy(rms_errors(solution, *rows), std::back_inserter(errors));
      }
    }
  }
  return array_of(errors);
}

Moments residual_moments_of(py::handle rows, std::size_t threads, py::handle watcher,
                            const Solution& solution) {
  Pass pass(rows, threads, watcher);
  const auto unlocked = pass.unlock(solution.terms + solution.outcomes.size());
  return residual_moments(solution, pass.source(), pass.schedule());
}

py::tuple score_columns(const Moments& moments) {
  const std::vector<Score> scores = scores_of(moments);
  const auto column = [&](auto value) {
    return tabulate(scores.size(), [&](std::size_t k) { return value(scores[k]); });
  };
  return py::make_tuple(column([](Score s) { return static_cast<std::int64_t>(s.rows); }),
                        column([](Score s) { return static_cast<std::int64_t>(s.dropped); }),
                        column([](Score s) { return s.rms_error; }),
                        column([](Score s) { return s.spread; }));
}

void bind_options(py::module_& module) {
  py::native_enum<Quantity>(module, "Quantity", "enum.Enum")
      .value("NUMBER", Quantity::number)
      .value("TIME_STAMP", Quantity::time_stamp)
      .value("DURATION", Quantity::duration)
      .value("UNKNOWN", Quantity::unknown)
      .finalize();
  // Not one of Python's own enums, whose conversion would take a tenth of a small fit's time.
  py::enum_<Missing>(module, "Missing")
      .value("DROP", Missing::drop)
      .value("DROP_JOINTLY", Missing::drop_jointly)
      .value("RAISE", Missing::raise);
  py::class_<Model>(module, "Model")
      .def(py::init<std::size_t, bool, double>())
      .def_readonly("degree", &Model::degree)
      .def_readonly("intercept", &Model::intercept)
      .def_readonly("ridge", &Model::ridge)
      .def("__reduce__", [](const Model& model) {
        return py::make_tuple(py::type::of<Model>(),
                              py::make_tuple(model.degree, model.intercept, model.ridge));
      });
}

void bind_settings(py::module_& module) {
  module.attr("MAX_DEGREE") = max_degree;
  module.attr("MAX_TERMS") = max_terms;
  module.def("default_threads", default_threads);
  module.def("kernel", [] { return kernel().name; });
  module.def("use_kernel", use_kernel);
  module.def("usable_kernels", [] {
    std::vector<std::string> names;
    for (const Kernel* usable : usable_kernels()) names.emplace_back(usable->name);
    return names;
  });
}

}  // namespace
}  // namespace sigmafit

PYBIND11_MODULE(_core, module) {
  using namespace sigmafit;
  bind_options(module);
  bind_faults(module);
  bind_settings(module);
  bind_tables(module);
  bind_texts(module);
  bind_csv(module);
  bind_many(module);
  bind_groups(module);
  bind_windows(module);
  bind_moments(module);
  bind_solution(module);
  bind_formulas(module);
  bind_inference(module);
  bind_panels(module);
  bind_paths(module);
  def_pass(module, "accumulate", accumulate_rows, "degree", "missing");
  module.def("solve", solve_moments);
  module.def("solve_for_least_norm", solve_for_least_norm);
  module.def("fit", fit_rows);
  def_pass(module, "predict", predict_rows, "solution");
  def_pass(module, "sample", sample_of, "least", "only_usable");
  module.def("validate", validate_models);
  def_pass(module, "residual_moments", residual_moments_of, "solution");
  module.def("scores_of", score_columns);
}
