#include "bindings/tables.hpp"

#include <pybind11/stl.h>

#include <algorithm>
#include <cmath>

#include "bindings/arrays.hpp"
#include "bindings/gil.hpp"
#include "sources/arrow_source.hpp"

namespace sigmafit {
namespace {

void append_utf8(std::string& text, std::uint32_t code) {
  const unsigned more = code < 0x80 ? 0 : (code < 0x800 ? 1 : (code < 0x10000 ? 2 : 3));
  text += static_cast<char>(more == 0 ? code : (0xFF80U >> more) | code >> (6 * more));
  for (unsigned i = more; i-- > 0;) text += static_cast<char>(0x80U | (code >> (6 * i) & 0x3FU));
}

/// From a contiguous array of numpy's fixed-width strings, or of objects. Gives None if an object
/// is neither text nor missing by `is_missing`.
py::object pack_texts(const py::array& cells, const py::function& is_missing) {
  const char kind = cells.dtype().kind();
  if (cells.ndim() != 1 || (cells.flags() & py::array::c_style) == 0 ||
      (kind != 'U' && kind != 'O')) {
    throw py::value_error("expected a contiguous vector of strings or objects");
  }
  const auto rows = static_cast<std::size_t>(cells.size());
  const auto width = static_cast<std::size_t>(cells.itemsize()) / sizeof(std::uint32_t);
  Texts texts;
  texts.ends.reserve(rows + 1);
  texts.missing.resize(rows);
  for (std::size_t i = 0; i < rows; ++i) {
    if (kind == 'U') {
      const std::uint32_t* codes = static_cast<const std::uint32_t*>(cells.data()) + i * width;
      std::size_t length = width;
      while (length > 0 && codes[length - 1] == 0) --length;
      for (std::size_t c = 0; c < length; ++c) append_utf8(texts.bytes, codes[c]);
    } else if (const py::handle cell = static_cast<PyObject* const*>(cells.data())[i];
               PyUnicode_Check(cell.ptr())) {
      py::ssize_t size = 0;
      const char* text = PyUnicode_AsUTF8AndSize(cell.ptr(), &size);
      if (text == nullptr) throw py::error_already_set();
      texts.bytes.append(text, static_cast<std::size_t>(size));
    } else if (cell.is_none() || is_missing(cell).cast<bool>()) {
      texts.missing[i] = 1;
    } else {
      return py::none();
    }
    texts.ends.push_back(texts.bytes.size());
  }
  return py::cast(std::move(texts));
}

py::list describe_fields(const ArrowStream& stream) {
  py::list described;
  for (const auto& [name, format, encoding, is_text] : stream.fields()) {
    const py::object quantity =
        encoding ? py::cast(static_cast<int>(encoding->quantity)) : py::none();
    described.append(py::make_tuple(name, format, quantity, is_text));
  }
  return described;
}

}  // namespace

void bind_tables(py::module_& module) {
  const py::class_<Texts> texts(module, "Texts");
  module.def("pack_texts", pack_texts);
  py::class_<ArraySource, Source>(module, "ArraySource")
      .def("hold_all", &ArraySource::hold_all, py::call_guard<WithoutGil>());
  py::class_<ArrowStream>(module, "ArrowStream")
      .def(py::init([](const py::capsule& capsule) {
        void* stream = PyCapsule_GetPointer(capsule.ptr(), "arrow_array_stream");
        if (stream == nullptr) throw py::error_already_set();
        // The producer may have threads of its own that need the GIL.
        const WithoutGil released;
        return ArrowStream(*static_cast<ArrowArrayStream*>(stream));
      }))
      .def("fields", describe_fields)
      .def("source", &ArrowStream::source);
}

}  // namespace sigmafit
