// A fault crosses as the exception `Fault`, whose one argument is the C++ value. Python adds the
// names and writes the message.
#include "bindings/faults.hpp"

#include <pybind11/native_enum.h>

#include <system_error>

#include "base/machine.hpp"
#include "many/groups/shard.hpp"
#include "sources/arrow.hpp"
#include "sources/csv/csv_source.hpp"

namespace sigmafit {
namespace {

namespace py = pybind11;

template <class Class>
auto as_bytes(std::string Class::* member) {
  return [member](const Class& value) { return py::bytes(value.*member); };
}

}  // namespace

void bind_faults(py::module_& module) {
  using Problem = BadValue::Problem;
  py::native_enum<Problem>(module, "ValueProblem", "enum.Enum")
      .value("MISSING", Problem::missing)
      .value("INFINITE", Problem::infinite)
      .value("NEGATIVE_WEIGHT", Problem::negative_weight)
      .value("OVERFLOW", Problem::overflow)
      .finalize();
  py::native_enum<TextProblem>(module, "TextProblem", "enum.Enum")
      .value("WIDTH", TextProblem::width)
      .value("OPEN_QUOTE", TextProblem::open_quote)
      .value("QUOTED_ROWS", TextProblem::quoted_rows)
      .value("LONG_RECORD", TextProblem::long_record)
      .value("NOT_A_VALUE", TextProblem::not_a_value)
      .value("BAD_VALUE", TextProblem::bad_value)
      .value("SHRANK", TextProblem::shrank)
      .finalize();

  py::class_<Fault>(module, "Cause").def_readonly("part", &Fault::part);
  py::class_<BadValue, Fault>(module, "BadValue")
      .def_readonly("problem", &BadValue::problem)
      .def_readonly("row", &BadValue::row)
      .def_readonly("column", &BadValue::column)
      .def_readonly("value", &BadValue::value);
  py::class_<BadText, Fault>(module, "BadText")
      .def_readonly("problem", &BadText::problem)
      .def_readonly("value_problem", &BadText::value_problem)
      .def_readonly("line", &BadText::line)
      .def_readonly("offset", &BadText::offset)
      .def_readonly("field", &BadText::field)
      .def_property_readonly("cell", as_bytes(&BadText::cell))
      .def_property_readonly("record", as_bytes(&BadText::record));
  py::class_<WrongQuantity, Fault>(module, "WrongQuantity")
      .def_readonly("column", &WrongQuantity::column)
      .def_readonly("expected", &WrongQuantity::expected)
      .def_readonly("found", &WrongQuantity::found);
  py::class_<NoRows, Fault>(module, "NoRows").def_readonly("dropped", &NoRows::dropped);
  py::class_<TooManyGroups, Fault>(module, "TooManyGroups")
      .def_readonly("estimate", &TooManyGroups::estimate);
  py::class_<StreamFailure, Fault>(module, "StreamFailure")
      .def_property_readonly("message", as_bytes(&StreamFailure::message));

  static const py::handle fault = py::exception<Fault>(module, "Fault").release();
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const Fault& cause) {
      py::set_error(fault, py::cast(cause, py::return_value_policy::copy));
    } catch (const std::system_error& error) {
      py::set_error(PyExc_OSError, py::make_tuple(error.code().value(), error.code().message()));
    } catch (const TooLarge& large) {
      py::set_error(py::module_::import("sigmafit._base.errors").attr("TooLarge"),
                    py::make_tuple(large.contents, large.bytes, large.limit));
    } catch (const std::bad_alloc&) {
      PyErr_NoMemory();
    }
  });
}

}  // namespace sigmafit
