#include "bindings/panels.hpp"

#include <pybind11/stl.h>

#include "bindings/moments.hpp"
#include "bindings/pass.hpp"
#include "bindings/solution.hpp"
#include "fit/evaluate.hpp"
#include "moments/decay.hpp"
#include "moments/panel/sink.hpp"
#include "stages/required_keys.hpp"

namespace sigmafit {
namespace {

using FactorCodes = std::vector<std::vector<std::shared_ptr<Codes>>>;

PanelSums accumulate_panel_rows(py::handle rows, std::size_t threads, py::handle watcher,
                                const FactorCodes& factors, Missing missing) {
  const Pass pass(rows, threads, watcher);
  const WithoutGil released;
  return with_required_keys(pass.source(), missing, [&](Source& source) {
    return accumulate_panel(source, factors, missing, pass.schedule());
  });
}

py::tuple solve_absorbed(const std::shared_ptr<PanelSums>& sums, std::size_t endogenous,
                         std::size_t instruments, const Model& model, bool flat,
                         std::size_t threads, py::handle watcher) {
  std::atomic<std::uint64_t> percent = 0;
  Solution solution = [&] {
    const WithoutGil released;
    return solve_panel(sums, {endogenous, instruments}, model,
                       {threads, [&] { report(watcher, percent); }}, percent);
  }();
  return present(std::move(solution), flat);
}

std::pair<Predicted, std::uint64_t> predict_panel_rows(py::handle rows, std::size_t threads,
                                                       py::handle watcher,
                                                       const Solution& solution) {
  const Pass pass(rows, threads, watcher);
  std::atomic<std::uint64_t> unseen = 0;
  Predicted found =
      pass.per_row(solution.outcomes.size(), solution.terms, [&](const Destination& destination) {
        return predict(solution, nullptr, pass.source(), destination, pass.schedule(), &unseen);
      });
  return {std::move(found), unseen};
}

py::bytes panel_bytes(const PanelSums& sums) {
  std::string bytes;
  sums.append_to(bytes);
  return bytes;
}

/// For each of its columns: the keys as `key_columns` gives them, and each level's place there.
py::list levels_of(const PanelSums& sums, std::size_t number) {
  const AbsorbedFactor& factor = *sums.factors.at(number);
  py::list columns;
  for (std::size_t j = 0; j < factor.columns.size(); ++j) {
    const Codes& codes = *factor.columns[j];
    columns.append(py::make_tuple(
        keys_of(
            codes.size(), [&](std::size_t code) { return codes.word_of(code); },
            [&](std::size_t code) { return codes.label_of(code); }),
        tabulate(factor.size(), [&](std::uint32_t level) { return factor.code_of(level, j); })));
  }
  return columns;
}

void bind_sums(py::module_& module) {
  py::class_<PanelSums, std::shared_ptr<PanelSums>>(module, "PanelSums")
      .def(py::init([](std::shared_ptr<Moments> moments, const py::bytes& bytes) {
        return PanelSums::read(std::move(moments), static_cast<std::string_view>(bytes));
      }))
      .def_property_readonly(
          "moments",
          [](const PanelSums& it) { return std::const_pointer_cast<Moments>(it.moments); })
      .def_property_readonly("codes",
                             [](const PanelSums& it) {
                               FactorCodes codes;
                               for (const auto& factor : it.factors)
                                 codes.push_back(factor->columns);
                               return codes;
                             })
      .def("levels_of", levels_of)
      .def("select", &PanelSums::select)
      .def("plus",
           [](const PanelSums& it, const PanelSums& other, std::size_t threads) {
             const WithoutGil released;
             return it.plus(other, {threads, check_signals});
           })
      .def("decayed", py::overload_cast<PanelSums, double>(decayed))
      .def("to_bytes", panel_bytes)
      .def("__reduce__", [](const py::object& sums) {
        return py::make_tuple(py::type::of(sums),
                              py::make_tuple(sums.attr("moments"), sums.attr("to_bytes")()));
      });
  module.attr("ZEROS") = Panel::zeros;
  module.attr("MAX_ABSORBED") = max_absorbed;
  def_pass(module, "accumulate_panel", accumulate_panel_rows, "factors", "missing");
}

void bind_fits(py::module_& module) {
  using Target = PanelFit::Target;
  py::class_<Identification>(module, "Identification")
      .def_readonly("endogenous", &Identification::endogenous)
      .def_readonly("instruments", &Identification::instruments)
      .def_readonly("identified", &Identification::identified)
      .def_readonly("sargan", &Identification::sargan)
      .def_readonly("added", &Identification::added)
      .def_readonly("left", &Identification::left);
  py::class_<Target>(module, "PanelTarget")
      .def_readonly("within_total", &Target::within_total)
      .def_readonly("slope_rank", &Target::slope_rank)
      .def_readonly("slope_squares", &Target::slope_squares)
      .def_readonly("identification", &Target::identification)
      .def_property_readonly("singletons",
                             [](const Target& it) { return it.within->kept.singletons; })
      .def_property_readonly("redundant",
                             [](const Target& it) { return it.within->kept.redundant; })
      .def_property_readonly("levels", [](const Target& it) { return it.within->kept.counts; });
  const auto fit_of = [](const Solution& solution) -> const PanelFit& {
    if (!solution.panel) throw py::value_error("the solution is not that of a panel");
    return *solution.panel;
  };
  module.def("solve_panel", solve_absorbed);
  def_pass(module, "predict_with_effects", predict_panel_rows, "solution");
  module.def("panel_targets", [=](const Solution& it) { return fit_of(it).targets; });
  module.def("first_stage", [=](const Solution& it) {
    const auto& first = fit_of(it).first_stage;
    return first ? py::object(present(*first, false)) : py::none();
  });
  module.def("effects_of", [=](const Solution& it, std::size_t target, std::size_t factor) {
    fit_of(it);
    return array_of(effects_of(it, target, factor));
  });
  module.def("components_of", [=](const Solution& it, std::size_t target, std::size_t factor) {
    const PanelFit& fit = fit_of(it);
    const Target& own = fit.targets.at(target);
    if (factor == 0 || factor >= fit.sums->factors.size()) throw py::index_error();
    return array_of(components_of(fit.sums->panels[own.cohort], own.within->kept, 0, factor));
  });
}

}  // namespace

void bind_panels(py::module_& module) {
  bind_sums(module);
  bind_fits(module);
}

}  // namespace sigmafit
