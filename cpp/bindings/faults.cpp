// A fault crosses as the exception `Fault`, whose one argument is the C++ value. Python adds the
// names and writes the message.
#include "bindings/faults.hpp"

#include <pybind11/native_enum.h>
#include <pybind11/stl.h>

#include <system_error>

#include "base/machine.hpp"
#include "fit/solution.hpp"
#include "many/groups/shard.hpp"
#include "many/windows/rolling.hpp"
#include "moments/tally_sink.hpp"
#include "sources/arrow.hpp"
#include "sources/csv/csv_source.hpp"

namespace sigmafit {
namespace {

namespace py = pybind11;

template <class Class>
auto as_bytes(std::string Class::* member) {
  return [member](const Class& value) { return py::bytes(value.*member); };
}

template <class Cause>
py::class_<Cause, Fault> bind_cause(py::module_& module, const char* name) {
  static const py::handle fault = py::object(module.attr("Fault")).release();
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const Cause& cause) {
      py::set_error(fault, py::cast(cause, py::return_value_policy::copy));
    }
  });
  return {module, name};
}

}  // namespace

void bind_faults(py::module_& module) {
  using Problem = BadValue::Problem;
  py::native_enum<Problem>(module, "ValueProblem", "enum.Enum")
      .value("MISSING", Problem::missing)
      .value("INFINITE", Problem::infinite)
      .value("NEGATIVE_WEIGHT", Problem::negative_weight)
      .value("OVERFLOW", Problem::overflow)
      .value("UNDEFINED", Problem::undefined)
      .value("NOT_A_DEVIATION", Problem::not_a_deviation)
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

  const py::exception<Fault> fault(module, "Fault");
  py::class_<Fault>(module, "Cause")
      .def_readonly("part", &Fault::part)
      // Dask pickles an error together with the one that it replaced.
      .def("__reduce__", [](py::handle cause) {
        return py::make_tuple(py::type::of(py::str()), py::make_tuple(py::repr(cause)));
      });
  bind_cause<BadValue>(module, "BadValue")
      .def_readonly("problem", &BadValue::problem)
      .def_readonly("row", &BadValue::row)
      .def_readonly("column", &BadValue::column)
      .def_readonly("expression", &BadValue::expression)
      .def_readonly("value", &BadValue::value);
  bind_cause<BadText>(module, "BadText")
      .def_readonly("problem", &BadText::problem)
      .def_readonly("value_problem", &BadText::value_problem)
      .def_readonly("expression", &BadText::expression)
      .def_readonly("line", &BadText::line)
      .def_readonly("offset", &BadText::offset)
      .def_readonly("field", &BadText::field)
      .def_property_readonly("cell", as_bytes(&BadText::cell))
      .def_property_readonly("record", as_bytes(&BadText::record));
  bind_cause<WrongQuantity>(module, "WrongQuantity")
      .def_readonly("column", &WrongQuantity::column)
      .def_readonly("expected", &WrongQuantity::expected)
      .def_readonly("found", &WrongQuantity::found);
  bind_cause<BadTime>(module, "BadTime")
      .def_readonly("row", &BadTime::row)
      .def_readonly("is_missing", &BadTime::is_missing)
      .def_property_readonly("labels", [](const BadTime& bad) {
        return std::vector<py::bytes>(bad.labels.begin(), bad.labels.end());
      });
  bind_cause<NoRows>(module, "NoRows").def_readonly("dropped", &NoRows::dropped);
  bind_cause<NoConvergence>(module, "NoConvergence");
  bind_cause<TooManyGroups>(module, "TooManyGroups")
      .def_readonly("estimate", &TooManyGroups::estimate);
  bind_cause<TooManyLevels>(module, "TooManyLevels")
      .def_readonly("factors", &TooManyLevels::factors);
  bind_cause<StreamFailure>(module, "StreamFailure")
      .def_property_readonly("message", as_bytes(&StreamFailure::message));

  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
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
