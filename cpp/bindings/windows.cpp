// A fit for the window that ends at each row.
#include <pybind11/stl.h>

#include "bindings/many.hpp"
#include "many/windows/rolling.hpp"

namespace sigmafit {
namespace {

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
    return known ? results.mutable_data() + (filled - count) * stride
                 : growing.extend(count * stride);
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

}  // namespace

void bind_windows(py::module_& module) {
  py::class_<Reach>(module, "Reach").def(py::init<std::int64_t, double, bool>());
  def_pass(module, "fit_rolling", fit_windows, "model", "reach", "min_rows", "groups", "has_time",
           "missing", "tabulate");
}

}  // namespace sigmafit
