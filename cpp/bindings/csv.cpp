#include "bindings/csv.hpp"

#include <pybind11/stl.h>

#include <limits>
#include <tuple>

#include "bindings/pass.hpp"
#include "pass/csv_output.hpp"
#include "sources/csv/csv_source.hpp"

namespace sigmafit {
namespace {

Dialect dialect_of(std::string_view two_bytes) { return {two_bytes.at(0), two_bytes.at(1)}; }

py::str decode_cell(std::string_view raw, const std::string& encoding) {
  const std::string text = unescape(raw);
  PyObject* decoded = PyUnicode_Decode(text.data(), static_cast<py::ssize_t>(text.size()),
                                       encoding.c_str(), "replace");
  if (decoded == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::str>(decoded);
}

/// The whole records at the start of a text that are not blank, and the position after them.
py::tuple split_records(std::string_view text, std::string_view dialect,
                        const std::string& encoding, std::size_t cell_limit) {
  Records records(dialect_of(dialect));
  std::ranges::copy(text, records.allocate(text.size()));
  records.scan(0, text.size());
  py::list found;
  std::size_t line = 0;
  std::size_t offset = 0;
  std::size_t cells_made = 0;
  for (std::size_t r = 0; r < records.count() && (r < 3 || cells_made < cell_limit); ++r) {
    const Record record = records.record(r);
    const std::string_view whole = records.text_of(record);
    py::list cells(records.is_blank(whole) ? 0 : std::min(record.fields, max_columns + 1));
    for (std::size_t j = 0; j < cells.size(); ++j) {
      cells[j] = decode_cell(records.cell(record.start, j), encoding);
    }
    cells_made += cells.size();
    if (!cells.empty()) {
      found.append(py::make_tuple(offset, line, std::move(cells), std::ranges::count(whole, '"')));
    }
    offset += whole.size() + 1;
    line += 1 + static_cast<std::size_t>(std::ranges::count(whole, dialect[1]));
  }
  return py::make_tuple(std::move(found), offset);
}

/// NaN for a missing cell, and infinity for one that the format cannot read.
py::array_t<double> read_cells(const std::vector<std::string_view>& cells,
                               const CellFormat& format) {
  return tabulate(cells.size(), [&](std::size_t i) {
    return read_cell(cells[i], format).value_or(DD{std::numeric_limits<double>::infinity(), 0}).hi;
  });
}

CellFormat make_format(int quantity, std::string time_format, std::string_view decimal,
                       std::string_view thousands, std::string symbol,
                       std::shared_ptr<Spelling> spelling) {
  return {static_cast<Quantity>(quantity),         std::move(time_format), decimal.at(0),
          thousands.empty() ? '\0' : thousands[0], std::move(symbol),      std::move(spelling)};
}

Bytes bytes_of(const py::object& input) {
  if (py::isinstance<py::tuple>(input)) {
    const auto [descriptor, begin, end] =
        input.cast<std::tuple<int, std::uint64_t, std::uint64_t>>();
    return FileRange{descriptor, begin, end};
  }
  return Stream([read = input](std::size_t count) {
    std::string text;
    with_gil([&] { text = read(count).cast<std::string>(); });
    return text;
  });
}

}  // namespace

void bind_csv(py::module_& module) {
  module.attr("MAX_COLUMNS") = max_columns;
  module.attr("MAX_RECORD_BYTES") = max_record_bytes;
  module.def("split_records", split_records);
  module.def("csv_cell", [](std::string_view text) {
    std::string cell;
    append_text(cell, text);
    return cell;
  });
  py::class_<CsvOutput>(module, "CsvOutput").def(py::init<py::object, std::size_t, py::function>());
  module.def("read_cells", read_cells);
  py::class_<Spelling, std::shared_ptr<Spelling>>(module, "Spelling")
      .def(py::init<std::vector<std::string>, std::vector<double>, std::vector<std::string>,
                    std::vector<std::string>>());
  py::class_<CellFormat>(module, "CellFormat").def(py::init(&make_format));

  const py::class_<Source> source(module, "Source");
  using Wanted = std::vector<std::pair<std::size_t, CellFormat>>;
  py::class_<CsvSource, Source>(module, "CsvSource")
      .def(py::init([](const py::object& input, std::string_view dialect, std::size_t width,
                       bool starts_with_value, std::uint64_t first_line, const Wanted& wanted,
                       std::size_t predictors, bool weighted, const Wanted& keys,
                       std::size_t piece_bytes) {
        CsvTable table{dialect_of(dialect),
                       {width, starts_with_value},
                       first_line,
                       {},
                       predictors,
                       weighted,
                       {}};
        for (const auto& [field, format] : wanted) table.columns.push_back({field, format});
        for (const auto& [field, format] : keys) table.keys.push_back({field, format});
        return std::make_unique<CsvSource>(bytes_of(input), std::move(table), piece_bytes);
      }))
      .def_property_readonly("next_line", &CsvSource::next_line);
}

}  // namespace sigmafit
