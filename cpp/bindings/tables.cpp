#include "bindings/tables.hpp"

#include <pybind11/stl.h>

#include "bindings/arrays.hpp"
#include "bindings/gil.hpp"
#include "sources/arrow.hpp"
#include "sources/chain.hpp"
#include "sources/spool.hpp"

namespace sigmafit {
namespace {

template <class Struct>
Struct& contents_of(const py::capsule& capsule, const char* name) {
  void* contents = PyCapsule_GetPointer(capsule.ptr(), name);
  if (contents == nullptr) throw py::error_already_set();
  return *static_cast<Struct*>(contents);
}

// A stream's producer may have threads of its own that need the GIL.
void bind_arrow(py::module_& module) {
  py::class_<ArrowField>(module, "ArrowField")
      .def_readonly("name", &ArrowField::name)
      .def_readonly("format", &ArrowField::format)
      .def_readonly("is_text", &ArrowField::is_text)
      .def_property_readonly("holds_values",
                             [](const ArrowField& field) { return field.encoding.has_value(); })
      .def_readonly("width", &ArrowField::width)
      .def_property_readonly("quantity", [](const ArrowField& field) {
        return field.encoding ? std::optional(field.encoding->quantity) : std::nullopt;
      });
  py::class_<ArrowColumn>(module, "ArrowColumn")
      .def(py::init([](const py::capsule& schema, const py::capsule& array) {
        return ArrowColumn::of_array(contents_of<ArrowSchema>(schema, "arrow_schema"),
                                     contents_of<ArrowArray>(array, "arrow_array"));
      }))
      .def_readonly("field", &ArrowColumn::field)
      .def_readonly("rows", &ArrowColumn::rows)
      .def("ordered_labels", [](const ArrowColumn& column) {
        py::list labels;
        const auto dictionary = column.field.is_ordered && !column.chunks.empty()
                                    ? column.chunks.back().contents.dictionary
                                    : nullptr;
        for (std::size_t entry = 0; dictionary && entry < dictionary->size; ++entry)
          labels.append(py::bytes(dictionary->label_at(entry)));
        return labels;
      });
  py::class_<ArrowStream>(module, "ArrowStream")
      .def(py::init([](const py::capsule& capsule) {
        auto& stream = contents_of<ArrowArrayStream>(capsule, "arrow_array_stream");
        const WithoutGil released;
        return ArrowStream(stream);
      }))
      .def("fields", &ArrowStream::fields)
      .def("metadata",
           [](const ArrowStream& stream, std::string_view key) {
             return py::bytes(metadata_of(stream.schema(), key));
           })
      .def("read", &ArrowStream::read, py::call_guard<WithoutGil>())
      .def("read_column", &ArrowStream::read_column, py::call_guard<WithoutGil>());
}

std::unique_ptr<Chain> make_chain(Source& first, const py::function& next_part,
                                  std::optional<std::size_t> rows) {
  const auto next = [next_part](std::size_t finished) {
    Source* source = nullptr;
    with_gil([&] { source = next_part(finished).cast<Source*>(); });
    return source;
  };
  return std::make_unique<Chain>(first, next, rows);
}

}  // namespace

void bind_tables(py::module_& module) {
  bind_arrow(module);
  const py::class_<Source> source(module, "Source");
  py::class_<ArraySource, Source>(module, "ArraySource")
      .def(py::init(&source_of_arrays), py::keep_alive<1, 2>());
  py::class_<Chain, Source>(module, "Chain").def(py::init(&make_chain));
  py::class_<Spool>(module, "Spool")
      .def(py::init<int>())
      .def(
          "recording",
          [](Spool& spool, Source& input) -> std::unique_ptr<Source> {
            return std::make_unique<StagedSource>(input, spool);
          },
          py::keep_alive<0, 1>(), py::keep_alive<0, 2>())
      .def("finish", [](Spool& spool, const Source& input) { spool.finish(input.final_layout()); })
      .def("source", &Spool::source, py::keep_alive<0, 1>());
}

}  // namespace sigmafit
