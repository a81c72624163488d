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
#include "many/windows/rolling.hpp"

namespace sigmafit {
namespace {

using Places = py::array_t<std::int64_t, py::array::c_style>;
using Results = py::array_t<double, py::array::c_style>;

void check_room_for(const MemberPlan& plan, std::size_t members) {
  check_memory("the results", static_cast<double>(members) *
                                  static_cast<double>(plan.targets() * plan.result_layout().size *
                                                      sizeof(double)));
}

Results results_for(const MemberPlan& plan, std::size_t members) {
  check_room_for(plan, members);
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

/// `figures` has a row for each column of the output.
void write_rows(const Results& figures, std::span<const std::string_view> cells,
                const CsvWriter& csv, const Schedule& schedule) {
  Segment segment;
  segment.rows = figures.shape(1);
  Array& array = segment.arrays.emplace_back();
  array.values = {reinterpret_cast<const char*>(figures.data()), sizeof(double),
                  figures.strides(0)};
  const std::size_t width = array.columns = figures.shape(0);
  for (std::size_t j = 0; j < csv.kept; ++j) {
    segment.keys.emplace_back().read_texts = [&, j](std::size_t first, std::size_t rows,
                                                    std::string_view* texts, std::string&) {
      for (std::size_t i = 0; i < rows; ++i) texts[i] = cells[(first + i) * csv.kept + j];
    };
  }
  const ComputeColumns copy = [](const Block& block, double* output, std::size_t stride) {
    for (std::size_t j = 0; j < block.columns.size(); ++j)
      std::copy_n(block.columns[j].hi, block.rows, output + j * stride);
  };
  ArraySource source(std::move(segment), width, false);
  const Destination destination = csv;
  RowSink sink(width, 50 * width, [&] { return ComputeColumns(copy); }, destination);
  drive(source, sink, schedule);
}

/// For a CsvOutput, `tabulate(plan, results)` gives the figures of each batch, and no results stay.
py::tuple fit_windows(py::handle rows, std::size_t threads, py::handle watcher, const Model& model,
                      const Reach& reach, std::size_t min_rows, std::size_t groups, bool has_time,
                      Missing missing, const py::function& tabulate) {
  const Pass pass(rows, threads, watcher);
  const auto& csv = pass.csv();
  MemberPlan plan(pass.source().layout(), model);
  plan.min_rows = std::max<std::size_t>(min_rows, 1);
  MemberCounts counts(plan, min_rows);
  const std::size_t stride = plan.targets() * plan.result_layout().size;
  const std::optional<std::size_t> known = csv ? std::nullopt : pass.source().rows();
  Results results = results_for(plan, known.value_or(0));
  Results figures;
  GrowingArray growing;
  std::size_t filled = 0;
  RollingOutput output;
  output.room = [&](std::size_t count) {
    if (csv) {
      with_gil([&] { results = results_for(plan, count); });
      return results.mutable_data();
    }
    check_room_for(plan, filled += count);
    if (known && filled > *known) throw std::length_error("the data has more rows than it says");
    if (known) return results.mutable_data() + (filled - count) * stride;
    double* const room = growing.extend(count * stride);
    prefer_huge_pages(room, count * stride * sizeof(double));
    return room;
  };
  if (csv) {
    output.deliver = [&](std::span<const std::string_view> cells, const Schedule& schedule) {
      with_gil([&] { figures = tabulate(MemberPlan(plan), results); });
      if (figures.ndim() != 2 || figures.shape(1) != results.shape(0))
        throw std::invalid_argument("expected figures for each row");
      write_rows(figures, cells, *csv, schedule);
    };
  }
  auto rolled = std::make_unique<Rolled>();
  {
    const WithoutGil released;
    const KeyRoles keys{groups, has_time, csv ? csv->kept : 0};
    *rolled =
        fit_rolling(plan, pass.source(), {reach, keys, missing}, output, counts, pass.schedule());
  }
  if (!csv && !known)
    results = growing.release(stride).reshape({filled, plan.targets(), plan.result_layout().size});
  const py::capsule owner(rolled.get(), [](void* own) { delete static_cast<Rolled*>(own); });
  const auto& [count, without_key, previous] = *rolled.release();
  return py::make_tuple(plan, results, counts_of(counts), count, without_key,
                        Places(static_cast<py::ssize_t>(previous.size()), previous.data(), owner));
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

void bind_many(py::module_& module) {
  py::native_enum<KeyKind>(module, "KeyKind", "enum.Enum")
      .value("INTEGER", KeyKind::integer)
      .value("TEXT", KeyKind::text)
      .value("UNSIGNED_INTEGER", KeyKind::unsigned_integer)
      .finalize();
  py::class_<Reach>(module, "Reach").def(py::init<std::int64_t, double, bool>());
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
  def_pass(module, "fit_rolling", fit_windows, "model", "reach", "min_rows", "groups", "has_time",
           "missing", "tabulate");
  def_pass(module, "predict_in_turn", predict_in_turn, "plan", "results", "rows_each", "chosen");
  def_pass(module, "add_groups", add_groups, "table", "missing", "split");
  def_pass(module, "predict_groups", predict_groups, "table", "places", "results");
}

}  // namespace sigmafit
