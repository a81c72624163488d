// Moments and the keys of their groups as Python sees them: immutable, and read through arrays.
#pragma once

#include <functional>

#include "bindings/arrays.hpp"
#include "moments/moments.hpp"

namespace sigmafit {

/// Each key as a whole number, whether it has a label instead, and those labels.
py::tuple keys_of(std::size_t count, const std::function<std::uint64_t(std::size_t)>& word_of,
                  const std::function<std::string(std::size_t)>& label_of);

void bind_moments(py::module_& module);

std::vector<Quantity> quantities_of(const std::vector<ColumnType>& types);

}  // namespace sigmafit
