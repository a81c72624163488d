#include "bindings/csv.hpp"

#include <pybind11/stl.h>

#include <atomic>
#include <limits>
#include <tuple>

#include "bindings/pass.hpp"
#include "pass/csv_output.hpp"
#include "sources/csv/cell_kind.hpp"
#include "sources/csv/csv_source.hpp"
#include "sources/csv/evidence.hpp"

namespace sigmafit {
namespace {

Dialect dialect_of(std::string_view two_bytes) { return {two_bytes.at(0), two_bytes.at(1)}; }

py::str decode_cell(std::string_view raw, const std::string& encoding) {
  const std::string text = unescape(raw);
  const auto size = static_cast<py::ssize_t>(text.size());
  PyObject* decoded = PyUnicode_Decode(text.data(), size, encoding.c_str(), "replace");
  if (decoded == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::str>(decoded);
}

/// The whole records at the start of a text. Few of their cells are ever wanted in Python.
class CutText {
 public:
  CutText(std::string_view text, std::string_view dialect, std::string encoding)
      : records_(dialect_of(dialect)), terminator_(dialect.at(1)), encoding_(std::move(encoding)) {
    std::ranges::copy(text, records_.allocate(text.size()));
    records_.scan(0, text.size());
  }

  /// Those that are not blank, and the position after them.
  [[nodiscard]] py::tuple records(std::size_t cell_limit) const {
    py::list found;
    std::size_t line = 0;
    std::size_t offset = 0;
    std::size_t cells = 0;
    for (std::size_t r = 0; r < records_.count() && (r < 3 || cells < cell_limit); ++r) {
      const std::string_view whole = records_.text_of(records_.record(r));
      if (!records_.is_blank(whole)) {
        cells += size_of(r);
        const bool is_quoted = whole[whole.find_first_not_of(' ')] == '"';
        found.append(
            py::make_tuple(r, offset, line, size_of(r), is_quoted, std::ranges::count(whole, '"')));
      }
      offset += whole.size() + 1;
      line += 1 + static_cast<std::size_t>(std::ranges::count(whole, terminator_));
    }
    return py::make_tuple(std::move(found), offset);
  }

  [[nodiscard]] py::list row(std::size_t r) const {
    py::list cells(size_of(r));
    for (std::size_t j = 0; j < cells.size(); ++j) cells[j] = cell(r, j);
    return cells;
  }

  [[nodiscard]] py::list column(const std::vector<std::size_t>& rows, std::size_t field) const {
    py::list cells(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) cells[i] = cell(rows[i], field);
    return cells;
  }

 private:
  [[nodiscard]] std::size_t size_of(std::size_t r) const {
    if (r >= records_.count()) throw std::out_of_range("no such record");
    return std::min(records_.record(r).fields, max_columns + 1);
  }

  /// Empty past the record's end.
  [[nodiscard]] py::str cell(std::size_t r, std::size_t field) const {
    if (field >= size_of(r)) return {};
    return decode_cell(records_.cell(records_.record(r).start, field), encoding_);
  }

  Records records_;
  char terminator_;
  std::string encoding_;
};

/// pybind11's conversion of a whole list would take longer than reading its cells does.
std::string_view text_at(const py::list& cells, std::size_t i) {
  py::ssize_t size = 0;
  const char* const text = PyUnicode_AsUTF8AndSize(cells[i].ptr(), &size);
  if (text == nullptr) throw py::error_already_set();
  return {text, static_cast<std::size_t>(size)};
}

/// NaN for a missing cell, and infinity for one that the format cannot read.
py::array_t<double> read_cells(const py::list& cells, const CellFormat& format) {
  constexpr DD unread{std::numeric_limits<double>::infinity(), 0};
  return tabulate(cells.size(), [&](std::size_t i) {
    return read_cell(text_at(cells, i), format).value_or(unread).hi;
  });
}

std::string kinds_of(const py::list& cells, const std::shared_ptr<Spelling>& spelling) {
  const std::shared_ptr<const Spelling> shared = spelling;
  std::string kinds;
  for (std::size_t i = 0; i < cells.size(); ++i)
    kinds += static_cast<char>(kind_of(text_at(cells, i), shared));
  return kinds;
}

CellFormat make_format(Quantity quantity, std::string time_format, std::string_view decimal,
                       std::string_view thousands, std::string symbol, bool is_truth,
                       bool doubts_groups, bool is_lenient, bool is_level,
                       std::shared_ptr<Spelling> spelling) {
  return {quantity,          std::move(time_format),
          decimal.at(0),     thousands.empty() ? '\0' : thousands[0],
          std::move(symbol), std::move(spelling),
          is_truth,          doubts_groups,
          is_lenient,        is_level};
}

using Wanted = std::vector<std::pair<std::size_t, CellFormat>>;

CsvTable make_table(std::string_view dialect, std::size_t width, std::size_t most_fields,
                    bool is_ragged, std::optional<std::size_t> value_field,
                    std::optional<std::size_t> label_field, std::uint64_t first_line,
                    const Wanted& wanted, std::size_t predictors, bool weighted,
                    const Wanted& keys) {
  CsvTable table{dialect_of(dialect),
                 {width, is_ragged, value_field, label_field, most_fields},
                 first_line,
                 {},
                 predictors,
                 weighted,
                 {},
                 {}};
  for (const auto& [field, format] : wanted) table.columns.push_back({field, format});
  for (const auto& [field, format] : keys) table.keys.push_back({field, format});
  return table;
}

/// Reads the whole records of a text, and throws BadText unless each is a row or passed over.
CsvNotes read_through(std::string_view text, const CsvTable& table) {
  text = text.substr(0, text.rfind(table.dialect.terminator) + 1);
  CsvSource source([&](std::size_t) { return std::make_shared<std::string_view>(text); }, table,
                   text.size() + 1);
  const auto reader = source.reader();
  Piece piece;
  source.claim(piece);
  for (reader->open(piece); reader->next();) {
  }
  return source.notes();
}

bool reads_cleanly(std::string_view head, const CsvTable& table) try {
  read_through(head, table);
  return true;
} catch (const BadText& bad) {
  return bad.problem == TextProblem::open_quote;  // the head may end within a cell
}

bool holds_only_rows(std::string_view text, const CsvTable& table) try {
  const CsvNotes notes = read_through(text, table);
  // The reader ends a text with an empty line of its own.
  return notes.passed_over_count <= 1 && notes.totals.empty();
} catch (const BadText&) {
  return false;
}

/// Whether "total" or "Summe" may be in a text. It has no branch, so that it is vectorised.
bool mentions_totals(std::string_view text) {
  std::uint8_t found = 0;
  for (std::size_t i = 0; i + 3 < text.size(); ++i) {
    const auto differs = [&](const char* word) {
      return static_cast<std::uint8_t>(((text[i] ^ word[0]) | (text[i + 1] ^ word[1]) |
                                        (text[i + 2] ^ word[2]) | (text[i + 3] ^ word[3])) &
                                       ~0x20);
    };
    found |= static_cast<std::uint8_t>(std::min(differs("otal"), differs("umme")) == 0);
  }
  return found != 0;
}

py::list evidence_in(py::handle rows, std::size_t threads, py::handle watcher,
                     const std::vector<std::pair<std::vector<CellFormat>, bool>>& asked) {
  std::vector<Question> questions;
  questions.reserve(asked.size());
  for (const auto& [formats, is_empty] : asked) questions.push_back({formats, is_empty});
  Pass pass(rows, threads, watcher);
  const auto found = [&] {
    const WithoutGil released;
    return find_evidence(pass.source(), questions, pass.schedule());
  }();
  py::list columns;
  for (const auto& cells : found) {
    py::list column;
    for (const std::string& cell : cells) column.append(py::bytes(cell));
    columns.append(std::move(column));
  }
  return columns;
}

Bytes bytes_of(const py::object& input) {
  if (py::isinstance<py::tuple>(input)) {
    const auto [descriptor, begin, end] =
        input.cast<std::tuple<int, std::uint64_t, std::uint64_t>>();
    return FileRange{descriptor, begin, end};
  }
  // Chunks are let go here, so that the threads which read them never need the GIL.
  using Lent = std::pair<py::bytes, std::shared_ptr<std::string_view>>;
  return Stream([read = input, lent = std::vector<Lent>()](std::size_t count) mutable {
    with_gil([&] {
      std::erase_if(lent, [](const Lent& chunk) {
        const bool is_done = chunk.second.use_count() == 1;
        std::atomic_thread_fence(std::memory_order_acquire);
        return is_done;
      });
      const auto chunk = read(count).cast<py::bytes>();
      lent.emplace_back(chunk, std::make_shared<std::string_view>(chunk));
    });
    return lent.back().second;
  });
}

/// `encoding` is None, or has the methods `needs_recoding(records)` and `recode(key)`.
std::unique_ptr<CsvSource> make_source(const py::object& input, CsvTable table, py::handle encoding,
                                       std::size_t piece_bytes) {
  if (!encoding.is_none()) {
    const Recode recode = [encoding](std::string_view key) {
      std::string text;
      with_gil([&] { text = encoding.attr("recode")(py::bytes(key)).cast<std::string>(); });
      return text;
    };
    table.find_recoding = [encoding, recode](std::string_view records) {
      bool is_needed = false;
      with_gil(
          [&] { is_needed = encoding.attr("needs_recoding")(py::bytes(records)).cast<bool>(); });
      return is_needed ? recode : Recode();
    };
  }
  return std::make_unique<CsvSource>(bytes_of(input), std::move(table), piece_bytes);
}

}  // namespace

void bind_csv(py::module_& module) {
  module.attr("MAX_COLUMNS") = max_columns;
  module.attr("MAX_RECORD_BYTES") = max_record_bytes;
  py::class_<CutText>(module, "CutText")
      .def(py::init<std::string_view, std::string_view, std::string>())
      .def("records", &CutText::records)
      .def("row", &CutText::row)
      .def("column", &CutText::column);
  module.def("csv_cell", [](std::string_view text) {
    std::string cell(room_for_text(text.size()), ' ');
    cell.resize(static_cast<std::size_t>(write_text(cell.data(), text) - cell.data()));
    return cell;
  });
  py::class_<CsvOutput>(module, "CsvOutput").def(py::init<py::object, std::size_t, py::function>());
  module.def("read_cells", read_cells);
  module.def("kinds_of", kinds_of);
  module.def("symbol_in", symbol_in);
  module.def("reads_cleanly", reads_cleanly);
  module.def("holds_only_rows", holds_only_rows);
  module.def("mentions_totals", mentions_totals);
  module.def("find_evidence", evidence_in);
  module.attr("DATE_FORMATS") = date_formats;
  using Texts = std::vector<std::string>;
  py::class_<Spelling, std::shared_ptr<Spelling>>(module, "Spelling")
      .def(py::init<Texts, Texts, std::vector<double>, Texts, Texts>());
  py::class_<CellFormat>(module, "CellFormat").def(py::init(&make_format));
  py::class_<CsvTable>(module, "CsvTable").def(py::init(&make_table));
  py::class_<CsvNotes>(module, "CsvNotes")
      .def_readonly("next_line", &CsvNotes::next_line)
      .def_readonly("passed_over_count", &CsvNotes::passed_over_count)
      .def_readonly("passed_over", &CsvNotes::passed_over)
      .def_property_readonly("totals", [](const CsvNotes& notes) {
        py::list totals;
        for (const auto& [line, text] : notes.totals)
          totals.append(py::make_tuple(line, py::bytes(text)));
        return totals;
      });
  py::class_<CsvSource, Source>(module, "CsvSource")
      .def(py::init(&make_source), py::keep_alive<1, 4>())
      .def("notes", &CsvSource::notes, py::return_value_policy::copy);
}

}  // namespace sigmafit
