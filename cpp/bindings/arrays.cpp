#include "bindings/arrays.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "bindings/texts.hpp"
#include "sources/arrow.hpp"

namespace sigmafit {
namespace {

void read_time_unit(const py::dtype& dtype, Encoding& encoding) {
  constexpr double second = nanoseconds_per_second;
  static const std::map<std::string, std::pair<double, double>> nanoseconds = {
      {"W", {604800 * second, 1}},
      {"D", {86400 * second, 1}},
      {"h", {3600 * second, 1}},
      {"m", {60 * second, 1}},
      {"s", {second, 1}},
      {"ms", {1e6, 1}},
      {"us", {1e3, 1}},
      {"ns", {1, 1}},
      {"ps", {1, 1e3}},
      {"fs", {1, 1e6}},
      {"as", {1, 1e9}},
      {"generic", {1, 1}}};
  const auto [unit, count] = py::module_::import("numpy")
                                 .attr("datetime_data")(dtype)
                                 .cast<std::pair<std::string, std::int64_t>>();
  if (unit == "Y" || unit == "M") {
    encoding.months = unit == "Y" ? 12 * count : count;
  } else {
    const auto [numerator, denominator] = nanoseconds.at(unit);
    encoding.tick = two_product(numerator, static_cast<double>(count)) / widened(denominator);
  }
}

}  // namespace

Encoding encoding_of(const py::dtype& dtype) {
  Encoding encoding;
  encoding.bytes = static_cast<std::size_t>(dtype.itemsize());
  encoding.swapped = dtype.byteorder() == '>';
  switch (dtype.kind()) {
    case 'f': break;
    case 'b':
    case 'u': encoding.kind = Encoding::Kind::unsigned_integer; break;
    case 'i': encoding.kind = Encoding::Kind::signed_integer; break;
    case 'M':
    case 'm':
      encoding.kind = Encoding::Kind::signed_integer;
      encoding.quantity = dtype.kind() == 'M' ? Quantity::time_stamp : Quantity::duration;
      read_time_unit(dtype, encoding);
      break;
    default: throw py::type_error("expected real numbers or times");
  }
  return encoding;
}

namespace {

class ArrayCollector {
 public:
  ArrayCollector() { arrays_.reserve(3); }

  /// Returns the number of columns added.
  std::size_t add(py::handle item) {
    if (item.is_none()) return 0;
    if (PyList_Check(item.ptr())) {
      std::size_t columns = 0;
      for (const py::handle part : item) columns += add(part);
      return columns;
    }
    const bool masked = PyTuple_Check(item.ptr());
    if (!masked && !py::isinstance<py::array>(item)) {
      const auto& column = item.cast<const ArrowColumn&>();
      if (!column.field.encoding) throw py::type_error("expected real numbers or times");
      return arrays_.emplace_back(first_of(column, false, arrays_.size()).numbers).columns;
    }
    const py::array values = checked(masked ? PyTuple_GetItem(item.ptr(), 0) : item);
    Array array{grid_of(values), {}, columns_of(values), encoding_of(values.dtype()), nullptr, 0};
    if (masked) {
      const py::array mask = checked(PyTuple_GetItem(item.ptr(), 1));
      if (mask.itemsize() != 1 || columns_of(mask) != array.columns) {
        throw py::value_error("a mask must be bytes in the shape of its array");
      }
      array.mask = grid_of(mask);
    }
    if (array.columns > 0) arrays_.push_back(array);
    return array.columns;
  }

  void add_key(py::handle item) {
    if (py::isinstance<TextColumn>(item)) {
      const auto& texts = item.cast<const TextColumn&>();
      check_rows(static_cast<py::ssize_t>(texts.rows));
      keys_.push_back(texts.contents);
    } else if (py::isinstance<ArrowColumn>(item)) {
      keys_.push_back(first_of(item.cast<const ArrowColumn&>(), true, keys_.size()));
    } else if (!PyList_Check(item.ptr()) && add(item) > 0) {
      keys_.push_back({arrays_.back(), {}, {}});
      arrays_.pop_back();
    }
    if (keys_.empty() || keys_.back().numbers.columns != 1)
      throw py::value_error("expected one column of keys");
  }

  ArraySource finish(std::size_t predictors, bool weighted) {
    return {{std::move(arrays_), std::move(keys_), static_cast<std::size_t>(rows_.value_or(0))},
            predictors,
            weighted,
            std::move(chunked_)};
  }

 private:
  KeyArray first_of(const ArrowColumn& column, bool is_key, std::size_t place) {
    check_rows(static_cast<py::ssize_t>(column.rows));
    if (column.chunks.size() > 1) chunked_.push_back({is_key, place, column.chunks});
    return column.first_contents();
  }

  void check_rows(py::ssize_t rows) {
    if (rows != rows_.value_or(rows)) throw py::value_error("expected columns of equal length");
    rows_ = rows;
  }

  py::array checked(py::handle item) {
    if (!item || !py::isinstance<py::array>(item)) throw py::type_error("expected an array");
    auto array = py::reinterpret_borrow<py::array>(item);
    if (array.ndim() < 1 || array.ndim() > 2)
      throw py::value_error("expected one or two dimensions");
    check_rows(array.shape(0));
    return array;
  }

  static std::size_t columns_of(const py::array& array) {
    return array.ndim() == 2 ? static_cast<std::size_t>(array.shape(1)) : 1;
  }

  static Grid grid_of(const py::array& array) {
    return {static_cast<const char*>(array.data()), array.strides(0),
            columns_of(array) > 1 ? array.strides(1) : 0};
  }

  std::vector<Array> arrays_;
  std::vector<KeyArray> keys_;
  std::vector<ChunkedPlace> chunked_;
  std::optional<py::ssize_t> rows_;
};

}  // namespace

double* GrowingArray::extend(std::size_t count) {
  values_->grow_to(values_->size() + count, "the results");
  return values_->data() + (values_->size() - count);
}

py::array_t<double> GrowingArray::release(std::size_t columns) {
  const std::size_t rows = values_->size() / columns;
  if (rows == 0) return py::array_t<double>({rows, columns});
  const py::capsule owner(values_.get(), [](void* own) { delete static_cast<ZeroedArray*>(own); });
  return py::array_t<double>({rows, columns}, values_.release()->data(), owner);
}

ArraySource source_of_arrays(const py::tuple& arrays) {
  ArrayCollector collector;
  const std::size_t predictors = collector.add(arrays[0]);
  collector.add(arrays[1]);
  const std::size_t weights = collector.add(arrays[2]);
  if (weights > 1) throw py::value_error("expected one column of weights");
  for (std::size_t i = 3; i < arrays.size(); ++i) collector.add_key(arrays[i]);
  return collector.finish(predictors, weights == 1);
}

}  // namespace sigmafit
