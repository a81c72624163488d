#include "bindings/many.hpp"

#include <pybind11/stl.h>

#include <atomic>

#include "base/machine.hpp"
#include "bindings/solution.hpp"
#include "many/batch.hpp"

namespace sigmafit {
namespace {

/// Where the parameters, the standard errors and the probe of the model's terms start, and where
/// the predictors' scalings do.
py::tuple places_in_result(const MemberPlan& plan) {
  const std::size_t first = plan.model.intercept ? 0 : 1;
  return py::make_tuple(ResultLayout::params + first, plan.result_layout().errors + first,
                        plan.result_layout().probe + first, plan.result_layout().scalings);
}

/// Each axis has a count, and for each array the strides of its values and its mask.
using Axes =
    std::vector<std::pair<std::size_t, std::vector<std::pair<std::ptrdiff_t, std::ptrdiff_t>>>>;

py::tuple fit_series(const py::tuple& first, const Axes& axes, const Model& model, Missing missing,
                     std::size_t threads, py::handle watcher) {
  const ArraySource source = source_of_arrays(first);
  const auto* const segment = source.segment();
  if (!segment || segment->rows == 0 || axes.empty()) throw NoRows(0);
  SeriesBatch batch{*segment, {}};
  for (const auto& [count, strides] : axes) {
    if (count == 0 || strides.size() != segment->arrays.size() ||
        strides.size() != (source.layout().weighted ? 3U : 2U))
      throw py::value_error("expected a stride for each of x, y and the weights");
    batch.axes.push_back({count, {}});
    for (const auto& [values, mask] : strides) batch.axes.back().strides.push_back({values, mask});
  }
  const MemberPlan plan(source.layout(), model);
  MemberCounts counts(plan, 0);
  Results results = results_for(plan, batch.count());
  double* const data = results.mutable_data();
  {
    const WithoutGil released;
    fit_batch(plan, batch, missing, data, counts,
              {threads, [&] { report(watcher, counts.counted); }});
  }
  return py::make_tuple(plan, std::move(results), counts_of(counts));
}

/// Quantities and roundoffs.
using Types = std::vector<std::pair<Quantity, double>>;

MemberPlan plan_of(const Types& types, std::size_t predictors, const Model& model) {
  if (predictors >= types.size()) throw py::value_error("expected a target");
  Layout layout{{}, predictors};
  for (const auto& [quantity, roundoff] : types) layout.types.push_back({quantity, roundoff});
  return {layout, model};
}

Types types_of(const MemberPlan& plan) {
  Types types;
  for (const auto [quantity, roundoff] : plan.layout.types) types.emplace_back(quantity, roundoff);
  return types;
}

/// Each member in turn takes so many rows, or each of those that are `chosen` does. Where there is
/// no such member, a row gives NaN. Returns what is Predicted, and then the number of rows.
py::tuple predict_in_turn(py::handle rows, std::size_t threads, py::handle watcher,
                          const MemberPlan& plan, const Results& results, std::size_t rows_each,
                          const std::optional<Places>& chosen) {
  const auto members = static_cast<std::size_t>(results.shape(0));
  check_results(plan, results, members);
  const std::size_t stride = plan.targets() * plan.result_layout().size;
  if (chosen && chosen->size() != results.shape(0)) throw py::value_error("expected a member each");
  std::atomic<std::size_t> count = 0;
  const auto find = [&, data = results.data()](const Block& block, const double** found) {
    count += block.rows;
    for (std::size_t i = 0; i < block.rows; ++i) {
      std::size_t member = (block.first_row + i) / std::max<std::size_t>(rows_each, 1);
      if (chosen && member < members) member = chosen->data()[member];
      if (member < members) found[i] = data + member * stride;
    }
  };
  Pass pass(rows, threads, watcher);
  const auto [values, inestimable] =
      pass.per_row(plan.targets(), plan.basis->term_count, [&](const Destination& destination) {
        return predict_by_member(plan, find, pass.source(), destination, pass.schedule());
      });
  return py::make_tuple(values, inestimable, count.load());
}

}  // namespace

void check_room_for(const MemberPlan& plan, std::size_t members) {
  check_memory("the results", static_cast<double>(members) *
                                  static_cast<double>(plan.targets() * plan.result_layout().size *
                                                      sizeof(double)));
}

Results results_for(const MemberPlan& plan, std::size_t members) {
  check_room_for(plan, members);
  return Results({members, plan.targets(), plan.result_layout().size});
}

py::tuple counts_of(const MemberCounts& counts) {
  const auto rows = [](const std::vector<double>& counts) {
    return tabulate(counts.size(), [&](std::size_t k) { return counts[k]; });
  };
  return py::make_tuple(rows(counts.used), rows(counts.dropped), counts.degenerate,
                        counts.out_of_range);
}

void check_results(const MemberPlan& plan, const Results& results, std::size_t members) {
  if (static_cast<std::size_t>(results.size()) !=
      members * plan.targets() * plan.result_layout().size) {
    throw py::value_error("the results are not those of these fits");
  }
}

void bind_many(py::module_& module) {
  py::class_<MemberPlan>(module, "MemberPlan")
      .def(py::init(&plan_of))
      .def_property_readonly("types", types_of)
      .def_property_readonly("result_size",
                             [](const MemberPlan& plan) { return plan.result_layout().size; })
      .def_property_readonly("model", [](const MemberPlan& plan) { return plan.model; })
      .def_property_readonly("result_places", places_in_result)
      .def_property_readonly("predictors",
                             [](const MemberPlan& plan) { return plan.layout.predictors; })
      .def_property_readonly("targets", &MemberPlan::targets)
      .def("monomials",
           [](const MemberPlan& plan) { return monomials_of(*plan.basis, plan.model); });
  module.def("fit_batch", fit_series);
  def_pass(module, "predict_in_turn", predict_in_turn, "plan", "results", "rows_each", "chosen");
}

}  // namespace sigmafit
