#include "bindings/many.hpp"

#include <pybind11/native_enum.h>
#include <pybind11/stl.h>

#include <atomic>

#include "base/machine.hpp"
#include "bindings/pass.hpp"
#include "bindings/results.hpp"
#include "many/batch.hpp"
#include "many/groups/serialize.hpp"
#include "many/groups/table.hpp"
#include "many/rolling.hpp"
#include "sources/collect.hpp"

namespace sigmafit {
namespace {

using Places = py::array_t<std::int64_t, py::array::c_style>;
using Results = py::array_t<double, py::array::c_style>;

Results results_for(const MemberPlan& plan, std::size_t members) {
  check_memory("the results", static_cast<double>(members) *
                                  static_cast<double>(plan.targets() * plan.result_layout().size *
                                                      sizeof(double)));
  return Results({members, plan.targets(), plan.result_layout().size});
}

/// Where the parameters, the standard errors and the probe of the model's terms start, and where
/// the predictors' scalings do.
py::tuple places_in_result(const MemberPlan& plan) {
  const std::size_t first = plan.model.intercept ? 0 : 1;
  return py::make_tuple(ResultLayout::params + first, plan.result_layout().errors + first,
                        plan.result_layout().probe + first, plan.result_layout().scalings);
}

py::tuple counts_of(const MemberCounts& counts) {
  const auto rows = [](const std::vector<double>& counts) {
    return tabulate(counts.size(), [&](std::size_t k) { return counts[k]; });
  };
  return py::make_tuple(rows(counts.used), rows(counts.dropped), counts.degenerate,
                        counts.out_of_range);
}

/// Per key column, in the order of the groups: the keys as whole numbers, the places of those that
/// have a label instead, and their labels.
py::list key_columns(const GroupTable& table) {
  const GroupLevels& levels = table.levels();
  const std::size_t width = levels.columns();
  std::vector<std::uint64_t> words(table.size() * width);
  table.for_each_group(
      [&](std::uint64_t word, std::size_t group) { levels.split(word, &words[group * width]); });
  py::list columns;
  for (std::size_t j = 0; j < width; ++j) {
    const auto word_of = [&](std::size_t group) { return words[group * width + j]; };
    columns.append(keys_of(table.size(), word_of, [&](std::size_t group) {
      return levels.column(j).label_of(word_of(group));
    }));
  }
  return columns;
}

void check_places(const GroupTable& table, const Places& places) {
  const auto count = static_cast<std::int64_t>(table.size());
  if (places.size() != count || std::any_of(places.data(), places.data() + count,
                                            [&](auto i) { return i < 0 || i >= count; })) {
    throw py::value_error("expected a row for each group");
  }
}

void check_results(const MemberPlan& plan, const Results& results, std::size_t members) {
  if (static_cast<std::size_t>(results.size()) !=
      members * plan.targets() * plan.result_layout().size) {
    throw py::value_error("the results are not those of these fits");
  }
}

void add_groups(py::handle rows, std::size_t threads, py::handle watcher, GroupTable& table,
                Missing missing, RowSplit* split) {
  Pass pass(rows, threads, watcher);
  const WithoutGil released;
  table.add(pass.source(), missing, split, pass.schedule());
}

py::tuple solve_groups(GroupTable& table, const Places& places, std::size_t threads) {
  check_places(table, places);
  Results results = results_for(table.plan(), table.size());
  double* data = results.mutable_data();
  MemberCounts counts(table.plan(), 0);
  {
    const WithoutGil released;
    table.solve(places.data(), data, counts, {threads, check_signals});
  }
  return py::make_tuple(std::move(results), counts_of(counts));
}

Predicted predict_groups(py::handle rows, std::size_t threads, py::handle watcher,
                         GroupTable& table, const Places& places, const Results& results) {
  check_places(table, places);
  check_results(table.plan(), results, table.size());
  Pass pass(rows, threads, watcher);
  return pass.per_row(table.plan().targets(), table.plan().basis->term_count,
                      [&](const Destination& destination) {
                        return table.predict(places.data(), results.data(), pass.source(),
                                             destination, pass.schedule());
                      });
}

/// Makes the plan and its results, and calls fill(plan, results, counts, schedule) without the
/// GIL. `watcher` is None, or is told now and then how many members are done.
template <class Fill>
py::tuple fit_members(const Layout& layout, const Model& model, std::size_t members,
                      std::size_t min_rows, std::size_t threads, py::handle watcher, Fill fill) {
  MemberPlan plan(layout, model);
  plan.min_rows = std::max<std::size_t>(min_rows, 1);
  MemberCounts counts(plan, min_rows);
  Results results = results_for(plan, members);
  double* data = results.mutable_data();
  {
    const WithoutGil released;
    fill(plan, data, counts, {threads, [&] { report(watcher, counts.counted); }});
  }
  return py::make_tuple(plan, std::move(results), counts_of(counts));
}

py::tuple fit_series(const py::tuple& first,
                     const std::vector<std::pair<std::ptrdiff_t, std::ptrdiff_t>>& strides,
                     std::size_t count, const Model& model, Missing missing, std::size_t threads,
                     py::handle watcher) {
  const ArraySource source = source_of_arrays(first);
  const auto* const segment = source.segment();
  if (!segment || segment->rows == 0) throw NoRows(0);
  SeriesBatch batch{*segment, {}, count};
  for (const auto& [values, mask] : strides) batch.strides.push_back({values, mask});
  if (strides.size() != batch.first.arrays.size() ||
      strides.size() != (source.layout().weighted ? 3U : 2U)) {
    throw py::value_error("expected a stride for each of x, y and the weights");
  }
  return fit_members(
      source.layout(), model, count, 0, threads, watcher,
      [&](const MemberPlan& plan, double* results, MemberCounts& counts, const Schedule& schedule) {
        fit_batch(plan, batch, missing, results, counts, schedule);
      });
}

/// Rows that can be read in any order.
struct RowsInMemory {
  Layout layout;
  Segment segment;
  std::optional<CollectedRows> collected;
};

/// Arrays in one chunk stay where they are.
std::unique_ptr<RowsInMemory> hold_rows(py::handle rows, std::size_t threads, py::handle watcher,
                                        Missing missing) {
  Pass pass(rows, threads, watcher);
  const WithoutGil released;
  auto held = std::make_unique<RowsInMemory>();
  const auto* arrays = dynamic_cast<const ArraySource*>(&pass.source());
  held->segment = arrays && arrays->segment()
                      ? *arrays->segment()
                      : held->collected.emplace(pass.source(), missing, pass.schedule()).segment();
  held->layout = pass.source().final_layout();
  return held;
}

py::tuple fit_windows(const RowsInMemory& rows, std::size_t window, std::size_t min_rows,
                      const Model& model, Missing missing, std::size_t threads,
                      py::handle watcher) {
  if (window == 0 || min_rows == 0) throw py::value_error("a window needs rows");
  if (rows.segment.rows == 0) throw NoRows(0);
  return fit_members(
      rows.layout, model, rows.segment.rows, min_rows, threads, watcher,
      [&](const MemberPlan& plan, double* results, MemberCounts& counts, const Schedule& schedule) {
        fit_rolling(plan, rows.segment, window, missing, results, counts, schedule);
      });
}

/// Each member in turn takes so many rows. Rows past the last member's give NaN. Returns what is
/// Predicted, and then the number of rows.
py::tuple predict_in_turn(py::handle rows, std::size_t threads, py::handle watcher,
                          const MemberPlan& plan, const Results& results, std::size_t rows_each) {
  const auto members = static_cast<std::size_t>(results.shape(0));
  check_results(plan, results, members);
  const std::size_t stride = plan.targets() * plan.result_layout().size;
  std::atomic<std::size_t> count = 0;
  const auto find = [&, data = results.data()](const Block& block, const double** found) {
    count += block.rows;
    for (std::size_t i = 0; i < block.rows; ++i) {
      const std::size_t member = (block.first_row + i) / std::max<std::size_t>(rows_each, 1);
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

void bind_many(py::module_& module) {
  py::native_enum<KeyKind>(module, "KeyKind", "enum.Enum")
      .value("INTEGER", KeyKind::integer)
      .value("TEXT", KeyKind::text)
      .value("UNSIGNED_INTEGER", KeyKind::unsigned_integer)
      .finalize();
  py::class_<RowsInMemory>(module, "RowsInMemory").def("__len__", [](const RowsInMemory& rows) {
    return rows.segment.rows;
  });
  module.def("hold_rows", hold_rows, py::arg("source"), py::arg("threads"), py::arg("watcher"),
             py::pos_only(), py::arg("missing"), py::keep_alive<0, 1>());
  py::class_<MemberPlan>(module, "MemberPlan")
      .def_property_readonly("model", [](const MemberPlan& plan) { return plan.model; })
      .def_property_readonly("result_places", places_in_result)
      .def_property_readonly("predictors",
                             [](const MemberPlan& plan) { return plan.layout.predictors; })
      .def_property_readonly("targets", &MemberPlan::targets)
      .def("factors", [](const MemberPlan& plan) { return factors_of(*plan.basis, plan.model); });
  py::class_<GroupTable>(module, "GroupTable")
      .def(py::init<const Model&, std::size_t, std::size_t>())
      .def(
          "finish",
          [](GroupTable& table, std::size_t threads) { table.finish({threads, check_signals}); },
          py::call_guard<WithoutGil>())
      .def("__len__", &GroupTable::size)
      .def_property_readonly("plan", &GroupTable::plan)
      .def_property_readonly("rows_seen", &GroupTable::rows_seen)
      .def_property_readonly("rows_without_key", &GroupTable::rows_without_key)
      .def("to_bytes",
           [](const GroupTable& table, const std::vector<KeyKind>& kinds) {
             std::string bytes;
             serialize(table, kinds, bytes);
             return py::bytes(bytes);
           })
      .def("add_bytes",
           [](GroupTable& table, const std::vector<KeyKind>& kinds, const py::bytes& bytes) {
             deserialize_into(table, kinds, static_cast<std::string_view>(bytes));
           })
      .def("key_columns", key_columns)
      .def("moments_of",
           [](const GroupTable& table, std::size_t group) {
             ShardWorker worker(table.plan());
             return table.moments_of(group, worker);
           })
      .def("solve", solve_groups);
  module.def("fit_batch", fit_series);
  module.def("fit_rolling", fit_windows);
  def_pass(module, "predict_in_turn", predict_in_turn, "plan", "results", "rows_each");
  def_pass(module, "add_groups", add_groups, "table", "missing", "split");
  def_pass(module, "predict_groups", predict_groups, "table", "places", "results");
}

}  // namespace sigmafit
