// A fit for each key.
#include <pybind11/native_enum.h>
#include <pybind11/stl.h>

#include "bindings/many.hpp"
#include "bindings/moments.hpp"
#include "many/groups/serialize.hpp"
#include "many/groups/table.hpp"

namespace sigmafit {
namespace {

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

}  // namespace

void bind_groups(py::module_& module) {
  py::native_enum<KeyKind>(module, "KeyKind", "enum.Enum")
      .value("INTEGER", KeyKind::integer)
      .value("TEXT", KeyKind::text)
      .value("UNSIGNED_INTEGER", KeyKind::unsigned_integer)
      .finalize();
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
  def_pass(module, "add_groups", add_groups, "table", "missing", "split");
  def_pass(module, "predict_groups", predict_groups, "table", "places", "results");
}

}  // namespace sigmafit
