// Python's and numpy's texts as keys.
#pragma once

#include <pybind11/numpy.h>

#include "sources/arrays.hpp"

namespace sigmafit {

/// A column that only keys can be. It points into Python objects, which its binding keeps alive.
struct TextColumn {
  KeyArray contents;
  std::size_t rows;
};

void bind_texts(pybind11::module_& module);

}  // namespace sigmafit
