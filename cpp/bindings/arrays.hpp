// numpy arrays in, without a copy, and numpy arrays out.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <memory>
#include <span>

#include "base/zeroed_array.hpp"
#include "sources/array_source.hpp"

namespace sigmafit {

namespace py = pybind11;

Encoding encoding_of(const py::dtype& dtype);

/// A source over (x, y, weights), which must outlive it. Each is None, an array of one or two
/// dimensions, an (array, mask) tuple, an ArrowColumn, or a list of those. Any further items are
/// keys: one such column each, or a TextColumn.
ArraySource source_of_arrays(const py::tuple& arrays);

/// Rows of unknown number on their way into an array. It grows without holding two copies.
class GrowingArray {
 public:
  /// Returns where so many more values go. Needs no GIL.
  double* extend(std::size_t count);
  void append(std::span<const double> values) { std::ranges::copy(values, extend(values.size())); }
  py::array_t<double> release(std::size_t columns);

 private:
  std::unique_ptr<ZeroedArray> values_ = std::make_unique<ZeroedArray>();
};

/// Results are shared between callers, so they are read-only.
template <class T>
py::array_t<T> frozen(py::array_t<T> array) {
  py::detail::array_proxy(array.ptr())->flags &= ~py::detail::npy_api::NPY_ARRAY_WRITEABLE_;
  return array;
}

/// The array with element i set to value(i).
template <class Value>
auto tabulate(std::size_t count, Value value) {
  py::array_t<decltype(value(0))> array(static_cast<py::ssize_t>(count));
  auto* data = array.mutable_data();
  for (std::size_t i = 0; i < count; ++i) data[i] = value(i);
  return frozen(std::move(array));
}

template <class T>
auto array_of(const std::vector<T>& values) {
  return tabulate(values.size(), [&](std::size_t i) { return values[i]; });
}

/// The array with element (i, j) set to value(i, j).
template <class Value>
auto tabulate(std::size_t rows, std::size_t columns, Value value) {
  py::array_t<decltype(value(0, 0))> array({rows, columns});
  auto* data = array.mutable_data();
  for (std::size_t i = 0; i < rows; ++i) {
    for (std::size_t j = 0; j < columns; ++j) *data++ = value(i, j);
  }
  return frozen(std::move(array));
}

}  // namespace sigmafit
