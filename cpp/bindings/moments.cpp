#include "bindings/moments.hpp"

#include <pybind11/stl.h>

#include "moments/decay.hpp"
#include "moments/describe.hpp"
#include "moments/serialize.hpp"
#include "pass/levels.hpp"

namespace sigmafit {
namespace {

/// Where a target's sums are.
struct Place {
  std::size_t cohort;
  std::size_t column;  ///< among the cohort's
};

/// Without targets, the one cohort's.
std::vector<Place> places_of(const Moments& moments) {
  std::vector<Place> places(std::max<std::size_t>(moments.targets(), 1));
  for (std::size_t c = 0; c < moments.cohorts.size(); ++c) {
    const std::vector<std::uint32_t>& targets = moments.cohorts[c].targets;
    for (std::size_t i = 0; i < targets.size(); ++i)
      places[targets[i]] = {c, moments.basis().predictors + i};
  }
  return places;
}

std::vector<Description> descriptions_of(const Moments& moments) {
  std::vector<Description> descriptions;
  descriptions.reserve(moments.cohorts.size());
  for (const Cohort& cohort : moments.cohorts) descriptions.emplace_back(moments, cohort);
  return descriptions;
}

template <class Value>
auto per_target(Value value) {
  return [value](const Moments& moments) {
    const auto places = places_of(moments);
    return tabulate(places.size(),
                    [&](std::size_t k) { return value(moments.cohorts[places[k].cohort].sums); });
  };
}

/// For each target: a statistic of each predictor, and then of the target.
auto per_column(double (Description::*statistic)(std::size_t) const) {
  return [statistic](const Moments& moments) {
    const auto places = places_of(moments);
    const auto descriptions = descriptions_of(moments);
    const std::size_t predictors = moments.basis().predictors;
    return tabulate(places.size(), predictors + 1, [&](std::size_t k, std::size_t j) {
      return (descriptions[places[k].cohort].*statistic)(j < predictors ? j : places[k].column);
    });
  };
}

/// The same for each pair of those columns. Without targets, of the predictors alone.
auto per_pair(double (Description::*statistic)(std::size_t, std::size_t) const) {
  return [statistic](const Moments& moments) {
    const auto places = places_of(moments);
    const auto descriptions = descriptions_of(moments);
    const std::size_t predictors = moments.basis().predictors;
    const std::size_t width = predictors + (moments.targets() > 0 ? 1 : 0);
    py::array_t<double> matrices({places.size(), width, width});
    auto entry = matrices.mutable_unchecked<3>();
    for (std::size_t k = 0; k < places.size(); ++k) {
      const auto column = [&](std::size_t j) { return j < predictors ? j : places[k].column; };
      for (std::size_t a = 0; a < width; ++a) {
        for (std::size_t b = a; b < width; ++b) {
          entry(k, a, b) = entry(k, b, a) =
              (descriptions[places[k].cohort].*statistic)(column(a), column(b));
        }
      }
    }
    return matrices;
  };
}

py::array_t<double> cross_correlation(const Moments& moments) {
  const auto places = places_of(moments);
  const auto descriptions = descriptions_of(moments);
  return tabulate(moments.basis().predictors, moments.targets(), [&](std::size_t v, std::size_t k) {
    return descriptions[places[k].cohort].correlation(v, places[k].column);
  });
}

py::bytes moments_bytes(const Moments& moments) {
  std::string bytes;
  serialize(moments, bytes);
  return bytes;
}

Moments from_bytes(const py::bytes& payload, bool is_rounded) {
  auto bytes = static_cast<std::string_view>(payload);
  Moments moments = deserialize(bytes);
  if (!bytes.empty()) throw py::value_error("bytes follow the sums");
  moments.is_rounded = is_rounded;
  return moments;
}

}  // namespace

std::vector<Quantity> quantities_of(const std::vector<ColumnType>& types) {
  std::vector<Quantity> quantities(types.size());
  std::ranges::transform(types, quantities.begin(), [](ColumnType type) {
    return type.is_time() ? type.quantity : Quantity::number;
  });
  return quantities;
}

py::tuple keys_of(std::size_t count, const std::function<std::uint64_t(std::size_t)>& word_of,
                  const std::function<std::string(std::size_t)>& label_of) {
  py::list labels;
  for (std::size_t i = 0; i < count; ++i) {
    if (!key_word::is_labelled(word_of(i))) continue;
    const std::string label = label_of(i);
    const auto text = py::reinterpret_steal<py::object>(PyUnicode_DecodeUTF8(
        label.data(), static_cast<py::ssize_t>(label.size()), "backslashreplace"));
    if (!text) throw py::error_already_set();
    labels.append(text);
  }
  return py::make_tuple(
      tabulate(count, [&](auto i) { return static_cast<std::int64_t>(word_of(i)); }),
      tabulate(count, [&](auto i) { return key_word::is_labelled(word_of(i)); }), labels);
}

void bind_moments(py::module_& module) {
  const auto count = [](std::uint64_t rows) { return static_cast<std::int64_t>(rows); };
  py::class_<Moments, std::shared_ptr<Moments>>(module, "Moments")
      .def_property_readonly("predictors", [](const Moments& m) { return m.basis().predictors; })
      .def_property_readonly("degree", [](const Moments& m) { return m.basis().degree; })
      .def_property_readonly("targets", &Moments::targets)
      .def_property_readonly("quantities", [](const Moments& m) { return quantities_of(m.types); })
      .def_readonly("is_rounded", &Moments::is_rounded)
      .def("rows", per_target([=](const Sums& sums) { return count(sums.rows); }))
      .def("dropped", per_target([=](const Sums& sums) { return count(sums.dropped); }))
      .def("weight", per_target([](const Sums& sums) { return sums.weight().hi; }))
      .def("weight_exponent",
           per_target([](const Sums& sums) { return sums.weight_sums.weight_exponent; }))
      .def("least", per_column(&Description::least))
      .def("greatest", per_column(&Description::greatest))
      .def("mean", per_column(&Description::mean))
      .def("spread", per_column(&Description::spread))
      .def("covariance", per_pair(&Description::covariance))
      .def("correlation", per_pair(&Description::correlation))
      .def("cross_correlation", cross_correlation)
      .def("select",
           [](const Moments& m, const std::vector<std::uint32_t>& predictors) {
             return m.select(predictors);
           })
      .def("plus", [](Moments sum, const Moments& other) { return std::move(sum += other); })
      .def("decayed", py::overload_cast<Moments, double>(decayed))
      .def("to_bytes", moments_bytes)
      .def_static("from_bytes", from_bytes)
      .def(py::pickle([](const Moments& m) { return std::pair(moments_bytes(m), m.is_rounded); },
                      [](const std::pair<py::bytes, bool>& state) {
                        return from_bytes(state.first, state.second);
                      }));
}

}  // namespace sigmafit
