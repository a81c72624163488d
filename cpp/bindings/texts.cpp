#include "bindings/texts.hpp"

#include <pybind11/stl.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "bindings/arrays.hpp"
#include "bindings/gil.hpp"
#include "pass/levels.hpp"

namespace sigmafit {
namespace {

char* write_utf8(char* to, std::uint32_t code) {
  const unsigned more = code < 0x80 ? 0 : (code < 0x800 ? 1 : (code < 0x10000 ? 2 : 3));
  *to++ = static_cast<char>(more == 0 ? code : (0xFF80U >> more) | code >> (6 * more));
  for (unsigned i = more; i-- > 0;) *to++ = static_cast<char>(0x80U | (code >> (6 * i) & 0x3FU));
  return to;
}

/// numpy's strings of fixed width, which NULs pad.
KeyArray::ReadTexts padded_texts(Grid grid, std::size_t bytes, bool is_unicode) {
  return [=](std::size_t first, std::size_t rows, std::string_view* texts, std::string& storage) {
    storage.resize(is_unicode ? rows * bytes : 0);
    char* next = storage.data();
    for (std::size_t i = 0; i < rows; ++i) {
      std::string_view text(grid.at(first + i, 0), bytes);
      if (is_unicode) {
        char* const start = next;
        for (std::size_t at = 0; at < bytes; at += 4) {
          std::uint32_t code = 0;
          std::memcpy(&code, text.data() + at, sizeof code);
          next = write_utf8(next, code);
        }
        text = {start, next};
      }
      texts[i] = text.substr(0, text.find_last_not_of('\0') + 1);
    }
  };
}

/// Plain ASCII strings cannot change, so threads read them without the GIL. `check_missing` is
/// given any object that is not text, and raises unless that is missing.
KeyArray::ReadTexts object_texts(PyObject* const* cells, py::handle check_missing) {
  return [=](std::size_t first, std::size_t rows, std::string_view* texts, std::string&) {
    std::vector<std::size_t> others;
    for (std::size_t i = 0; i < rows; ++i) {
      PyObject* const cell = cells[first + i];
      __builtin_prefetch(cells[first + std::min(i + 16, rows - 1)]);
      texts[i] = {};
      if (PyUnicode_CheckExact(cell) && PyUnicode_IS_COMPACT_ASCII(cell)) {
        texts[i] = {static_cast<const char*>(PyUnicode_DATA(cell)),
                    static_cast<std::size_t>(PyUnicode_GET_LENGTH(cell))};
      } else if (cell != Py_None &&
                 !(PyFloat_CheckExact(cell) && std::isnan(PyFloat_AS_DOUBLE(cell)))) {
        others.push_back(i);
      }
    }
    if (others.empty()) return;
    with_gil([&] {
      py::handle known_missing;
      for (const auto i : others) {
        const py::handle cell = cells[first + i];
        py::ssize_t size = 0;
        if (PyBytes_Check(cell.ptr())) {
          texts[i] = {PyBytes_AS_STRING(cell.ptr()),
                      static_cast<std::size_t>(PyBytes_GET_SIZE(cell.ptr()))};
        } else if (const char* text = PyUnicode_Check(cell.ptr())
                                          ? PyUnicode_AsUTF8AndSize(cell.ptr(), &size)
                                          : nullptr) {
          texts[i] = {text, static_cast<std::size_t>(size)};
        } else if (!cell.is(known_missing)) {
          PyErr_Clear();
          check_missing(known_missing = cell);
        }
      }
    });
  };
}

TextColumn column_of_texts(const py::array& cells, const py::function& check_missing) {
  const char kind = cells.dtype().kind();
  const bool is_objects = kind == 'O' && (cells.flags() & py::array::c_style) != 0;
  if (cells.ndim() != 1 || !(kind == 'U' || kind == 'S' || is_objects)) {
    throw py::value_error("expected a vector of strings, or a contiguous one of objects");
  }
  const Grid grid{static_cast<const char*>(cells.data()), cells.strides(0), 0};
  return {{{},
           is_objects ? object_texts(static_cast<PyObject* const*>(cells.data()), check_missing)
                      : padded_texts(grid, static_cast<std::size_t>(cells.itemsize()), kind == 'U'),
           {}},
          static_cast<std::size_t>(cells.size())};
}

TextColumn column_of_codes(const py::array& codes, std::vector<std::optional<std::string>> labels) {
  if (codes.ndim() != 1 || codes.dtype().kind() != 'i')
    throw py::value_error("expected a vector of codes");
  const std::size_t size = labels.size();
  auto label_at = [labels = std::move(labels)](std::size_t entry) {
    const auto& label = labels[entry];
    return label ? std::string_view(*label) : std::string_view();
  };
  const Grid grid{static_cast<const char*>(codes.data()), codes.strides(0), 0};
  return {{{grid, {}, 1, encoding_of(codes.dtype())},
           {},
           std::make_shared<Dictionary>(size, std::move(label_at))},
          static_cast<std::size_t>(codes.size())};
}

std::vector<std::optional<std::string>> labels_of(const py::handle& numbers) {
  const ArraySource source = source_of_arrays(py::make_tuple(numbers, py::none(), py::none()));
  if (!source.segment() || source.layout().types.size() != 1)
    throw py::value_error("expected a vector");
  std::vector<std::optional<std::string>> labels(source.segment()->rows);
  SegmentReader reader;
  const auto [hi, lo] = reader.read(*source.segment(), false, 0, labels.size()).columns[0];
  for (std::size_t i = 0; i < labels.size(); ++i) {
    if (!std::isnan(hi[i])) labels[i] = label_of_number({hi[i], lo ? lo[i] : 0});
  }
  return labels;
}

/// As Python's stable sort would order them; None unless all are strings that UTF-8 can hold.
py::object order_of_texts(const py::list& texts) {
  struct Entry {
    std::uint64_t
        head;  ///< the first bytes that not all texts share, which decide most comparisons
    std::size_t place;
  };
  std::vector<std::string_view> views(texts.size());
  std::size_t shared = SIZE_MAX;
  for (std::size_t i = 0; i < views.size(); ++i) {
    PyObject* const cell = texts[i].ptr();
    py::ssize_t size = 0;
    const char* const text =
        PyUnicode_CheckExact(cell) ? PyUnicode_AsUTF8AndSize(cell, &size) : nullptr;
    if (text == nullptr) return PyErr_Clear(), py::none();
    views[i] = {text, static_cast<std::size_t>(size)};
    shared = std::ranges::mismatch(views[i], views[0].substr(0, shared)).in1 - views[i].begin();
  }
  std::vector<Entry> entries(views.size());
  for (std::size_t i = 0; i < views.size(); ++i) {
    entries[i] = {0, i};
    for (std::size_t at = shared; at < shared + 8; ++at)
      entries[i].head =
          entries[i].head << 8U | (at < views[i].size() ? std::uint8_t(views[i][at]) : 0U);
  }
  std::ranges::sort(entries, [&](Entry a, Entry b) {
    if (a.head != b.head) return a.head < b.head;
    return std::pair(views[a.place], a.place) < std::pair(views[b.place], b.place);
  });
  py::array_t<py::ssize_t> order(std::ssize(entries));
  std::ranges::transform(entries, order.mutable_data(), &Entry::place);
  return order;
}

}  // namespace

void bind_texts(py::module_& module) {
  py::class_<TextColumn>(module, "TextColumn")
      .def_static("of_texts", column_of_texts, py::keep_alive<0, 1>(), py::keep_alive<0, 2>())
      .def_static("of_codes", column_of_codes, py::keep_alive<0, 1>());
  module.def("labels_of", labels_of);
  module.def("order_of_texts", order_of_texts);
}

}  // namespace sigmafit
