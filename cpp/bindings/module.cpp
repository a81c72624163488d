// The extension module's functions. python/sigmafit/_core.pyi describes them.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "accumulate.hpp"
#include "bindings/arrays.hpp"
#include "bindings/results.hpp"
#include "evaluate.hpp"
#include "kernels/dispatch.hpp"
#include "processors.hpp"

namespace sigmafit {
namespace {

/// Lets other Python threads run, unless the work is over sooner than the GIL would come back.
class Unlocked {
 public:
  Unlocked(std::size_t rows, std::size_t terms) {
    if ((rows + 100) * terms * terms > 100'000) released_.emplace();
  }

 private:
  std::optional<py::gil_scoped_release> released_;
};

std::size_t width_of(const Layout& layout, std::size_t degree) {
  return Basis::count(layout.predictors, degree) + layout.targets();
}

/// Whether rows were dropped, a term is aliased or a parameter is out of range.
bool needs_warning(const Solution& solution) {
  return std::ranges::any_of(solution.moments->cohorts,
                             [](const Cohort& cohort) { return cohort.sums.dropped != 0; }) ||
         std::ranges::any_of(solution.params, [](double param) { return std::isnan(param); }) ||
         std::ranges::any_of(solution.outcomes,
                             [](const auto& outcome) { return outcome.out_of_range != 0; });
}

/// All that a small fit needs, so that it crosses into C++ once.
py::tuple present(Solution solution, bool flat) {
  auto params = params_of(solution, flat);
  const bool warn = needs_warning(solution);
  return py::make_tuple(std::move(solution), std::move(params), warn);
}

Moments accumulate_rows(const py::tuple& arrays, std::size_t degree, int missing,
                        std::size_t threads) {
  ArraySource source = source_of_arrays(arrays);
  degree = std::max<std::size_t>(degree, 1);
  const Unlocked unlocked(source.rows(), width_of(source.layout(), degree));
  return accumulate(source, degree, static_cast<Missing>(missing), {threads, check_signals});
}

py::tuple solve_moments(std::shared_ptr<Moments> moments, std::size_t degree, bool intercept,
                        double ridge, bool flat) {
  Solution solution = [&] {
    const Unlocked unlocked(0, moments->basis().term_count + moments->targets());
    return solve(std::move(moments), {degree, intercept, ridge}, Detail::coefficients,
                 check_signals);
  }();
  return present(std::move(solution), flat);
}

py::tuple fit_rows(const py::tuple& arrays, std::size_t degree, int missing, std::size_t threads,
                   bool intercept, double ridge, bool flat) {
  auto moments = std::make_shared<Moments>(accumulate_rows(arrays, degree, missing, threads));
  return solve_moments(std::move(moments), degree, intercept, ridge, flat);
}

py::array_t<double> predict_rows(const Solution& solution, const py::tuple& arrays,
                                 std::size_t threads) {
  ArraySource source = source_of_arrays(arrays);
  py::array_t<double> output({source.rows(), solution.outcomes.size()});
  double* data = output.mutable_data();
  {
    const Unlocked unlocked(source.rows(), solution.terms + solution.outcomes.size());
    predict(solution, source, data, {threads, check_signals});
  }
  return output;
}

py::tuple score_rows(const Solution& solution, const py::tuple& arrays, std::size_t threads) {
  ArraySource source = source_of_arrays(arrays);
  const std::vector<Score> scores = [&] {
    const Unlocked unlocked(source.rows(), solution.terms + solution.outcomes.size());
    return score(solution, source, {threads, check_signals});
  }();
  const auto column = [&](auto value) {
    return tabulate(scores.size(), [&](std::size_t k) { return value(scores[k]); });
  };
  return py::make_tuple(column([](Score s) { return static_cast<std::int64_t>(s.rows); }),
                        column([](Score s) { return static_cast<std::int64_t>(s.dropped); }),
                        column([](Score s) { return s.rms_error; }),
                        column([](Score s) { return s.spread; }));
}

/// The core knows rows and columns by number. Python adds the names and writes the message.
void bind_faults(py::module_& module) {
  static const py::handle fault = py::exception<BadValue>(module, "Fault").release();
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const BadValue& bad) {
      constexpr std::array problems{"missing", "infinite", "negative_weight", "overflow"};
      const char* problem = problems.at(static_cast<std::size_t>(bad.problem));
      py::set_error(fault, py::make_tuple(problem, bad.column, bad.row, bad.value));
    } catch (const WrongQuantity& wrong) {
      py::set_error(fault,
                    py::make_tuple("quantity", wrong.column, static_cast<int>(wrong.expected),
                                   static_cast<int>(wrong.found)));
    } catch (const NoRows& none) {
      py::set_error(fault, py::make_tuple("no_rows", none.target, none.dropped));
    }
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
  bind_faults(module);
  bind_settings(module);
  bind_moments(module);
  bind_solution(module);
  module.def("accumulate", accumulate_rows);
  module.def("solve", solve_moments);
  module.def("fit", fit_rows);
  module.def("predict", predict_rows);
  module.def("score", score_rows);
}
