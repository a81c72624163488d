// Dense matrices in double-double.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/double_double.hpp"
#include "pass/driver.hpp"

namespace sigmafit {

/// Rows of `width` numbers.
struct Matrix {
  std::size_t width = 0;
  std::vector<DD> entries;

  DD& at(std::size_t row, std::size_t column) { return entries[row * width + column]; }
  static Matrix zeros(std::size_t height, std::size_t width);
};

enum class Symmetry : std::uint8_t { unknown, known };

/// Zeros in `left`, which has as many columns as `right` has rows, cost nothing.
std::vector<DD> product_of(std::span<const DD> left, std::span<const DD> right,
                           std::size_t right_width, const Schedule& schedule,
                           Symmetry symmetry = Symmetry::unknown);

std::vector<DD> transposed(std::span<const DD> rows, std::size_t width);

/// A lower triangle R whose R'R is the matrix. Nothing unless that is positive semidefinite but for
/// its rounding.
std::optional<Matrix> root_of(const Matrix& matrix, const Heartbeat& heartbeat);

}  // namespace sigmafit
