#include "bindings/many.hpp"

#include <pybind11/stl.h>

#include <cstring>

#include "base/machine.hpp"
#include "bindings/pass.hpp"
#include "bindings/results.hpp"
#include "many/batch.hpp"
#include "many/groups/table.hpp"
#include "many/rolling.hpp"
#include "many/serialize.hpp"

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

/// Where the parameters and the standard errors of the model's terms start.
py::tuple places_in_result(const MemberPlan& plan) {
  const std::size_t first = plan.model.intercept ? 0 : 1;
  return py::make_tuple(ResultLayout::params + first, plan.result_layout().errors + first);
}

py::tuple counts_of(const MemberCounts& counts) {
  const auto rows = [](const std::vector<double>& counts) {
    return tabulate(counts.size(), [&](std::size_t k) { return counts[k]; });
  };
  return py::make_tuple(rows(counts.used), rows(counts.dropped), counts.degenerate,
                        counts.out_of_range);
}

/// Per key column, in the order of the groups: an array of integers or a list of texts.
py::list key_columns(GroupTable& table) {
  const std::vector<KeyKind>& kinds = table.plan().layout.keys;
  std::vector<py::object> columns;
  std::vector<std::int64_t*> numbers(kinds.size());
  for (std::size_t j = 0; j < kinds.size(); ++j) {
    if (kinds[j] == KeyKind::text) {
      columns.emplace_back(py::list());
      continue;
    }
    Places column(static_cast<py::ssize_t>(table.size()));
    numbers[j] = column.mutable_data();
    columns.emplace_back(std::move(column));
  }
  table.for_each_group([&](Key key, std::size_t) {
    for (std::size_t j = 0; j < kinds.size(); ++j) {
      std::uint64_t word = key.bytes.empty() ? key.word : 0;
      const std::size_t size = key.bytes.copy(reinterpret_cast<char*>(&word), numbers[j] ? 8 : 4);
      key.bytes.remove_prefix(size);
      if (numbers[j]) {
        *numbers[j]++ = static_cast<std::int64_t>(word);
        continue;
      }
      const auto text = py::reinterpret_steal<py::object>(PyUnicode_DecodeUTF8(
          key.bytes.data(), static_cast<py::ssize_t>(word), "backslashreplace"));
      if (!text || PyList_Append(columns[j].ptr(), text.ptr()) != 0) throw py::error_already_set();
      key.bytes.remove_prefix(word);
    }
  });
  return py::cast(columns);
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
                int missing,
                const std::optional<std::tuple<std::uint64_t, double, std::uint64_t>>& dealt) {
  Pass pass(rows, threads, watcher);
  std::optional<RandomSplit> dealing;
  if (dealt) dealing = {std::get<0>(*dealt), std::get<1>(*dealt), std::get<2>(*dealt)};
  const WithoutGil released;
  table.add(pass.source(), static_cast<Missing>(missing), dealing, pass.schedule());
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
                         const GroupTable& table, const Places& places, const Results& results) {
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
py::tuple fit_members(const ArraySource& source, const Model& model, std::size_t members,
                      std::size_t min_rows, std::size_t threads, py::handle watcher, Fill fill) {
  if (source.segment().rows == 0) throw NoRows(0, 0);
  MemberPlan plan(source.layout(), model);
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
                     std::size_t count, const Model& model, int missing, std::size_t threads,
                     py::handle watcher) {
  const ArraySource source = source_of_arrays(first);
  SeriesBatch batch{source.segment(), {}, count};
  for (const auto& [values, mask] : strides) batch.strides.push_back({values, mask});
  if (strides.size() != batch.first.arrays.size() ||
      strides.size() != (source.layout().weighted ? 3U : 2U)) {
    throw py::value_error("expected a stride for each of x, y and the weights");
  }
  return fit_members(
      source, model, count, 0, threads, watcher,
      [&](const MemberPlan& plan, double* results, MemberCounts& counts, const Schedule& schedule) {
        fit_batch(plan, batch, static_cast<Missing>(missing), results, counts, schedule);
      });
}

py::tuple fit_windows(const py::tuple& arrays, std::size_t window, std::size_t min_rows,
                      const Model& model, int missing, std::size_t threads, py::handle watcher) {
  if (window == 0 || min_rows == 0) throw py::value_error("a window needs rows");
  const ArraySource source = source_of_arrays(arrays);
  return fit_members(
      source, model, source.segment().rows, min_rows, threads, watcher,
      [&](const MemberPlan& plan, double* results, MemberCounts& counts, const Schedule& schedule) {
        fit_rolling(plan, source.segment(), window, static_cast<Missing>(missing), results, counts,
                    schedule);
      });
}

/// Each member in turn takes so many rows. Rows past the last member's give NaN.
Predicted predict_in_turn(py::handle rows, std::size_t threads, py::handle watcher,
                          const MemberPlan& plan, const Results& results, std::size_t rows_each) {
  const auto members = static_cast<std::size_t>(results.shape(0));
  check_results(plan, results, members);
  const std::size_t stride = plan.targets() * plan.result_layout().size;
  const auto find = [&, data = results.data()](const Block& block, const double** found) {
    for (std::size_t i = 0; i < block.rows; ++i) {
      const std::size_t member = (block.first_row + i) / std::max<std::size_t>(rows_each, 1);
      if (member < members) found[i] = data + member * stride;
    }
  };
  Pass pass(rows, threads, watcher);
  return pass.per_row(plan.targets(), plan.basis->term_count, [&](const Destination& destination) {
    return predict_by_member(
        plan, [&] { return find; }, pass.source(), destination, pass.schedule());
  });
}

}  // namespace

void bind_many(py::module_& module) {
  py::class_<MemberPlan>(module, "MemberPlan")
      .def_property_readonly("model", [](const MemberPlan& plan) { return plan.model; })
      .def_property_readonly("result_places", places_in_result)
      .def_property_readonly("predictors",
                             [](const MemberPlan& plan) { return plan.layout.predictors; })
      .def_property_readonly("targets", &MemberPlan::targets)
      .def("factors", [](const MemberPlan& plan) { return factors_of(*plan.basis, plan.model); });
  py::class_<GroupTable>(module, "GroupTable")
      .def(py::init<const Model&>())
      .def(py::init<const Model&, std::size_t>())
      .def(
          "finish",
          [](GroupTable& table, std::size_t threads) { table.finish({threads, check_signals}); },
          py::call_guard<WithoutGil>())
      .def("__len__", &GroupTable::size)
      .def_property_readonly("plan", &GroupTable::plan)
      .def_property_readonly("rows_seen", &GroupTable::rows_seen)
      .def_property_readonly("rows_without_key", &GroupTable::rows_without_key)
      .def("text_keys",
           [](const GroupTable& table) {
             py::list flags;
             for (const KeyKind kind : table.plan().layout.keys)
               flags.append(kind == KeyKind::text);
             return flags;
           })
      .def("to_bytes",
           [](GroupTable& table) {
             std::string bytes;
             serialize(table, bytes);
             return py::bytes(bytes);
           })
      .def("add_bytes",
           [](GroupTable& table, const py::bytes& bytes) {
             deserialize_into(table, static_cast<std::string_view>(bytes));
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
  def_pass(module, "add_groups", add_groups, "table", "missing", "dealing");
  def_pass(module, "predict_groups", predict_groups, "table", "places", "results");
}

}  // namespace sigmafit
