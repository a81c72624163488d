#include "fit/matrix.hpp"

#include <algorithm>

#include "base/machine.hpp"
#include "kernels/dispatch.hpp"

namespace sigmafit {
namespace {

/// So many rows stay in the cache while another one passes them.
constexpr std::size_t batch_rows = 8;

/// A row of which no more than this share is left counts as 0. It works from the last row up, since
/// those of an eliminated factor are mostly zeros, and then stay so.
std::optional<Matrix> root_within(Matrix matrix, double noise) {
  const std::size_t size = matrix.width;
  std::vector<double> squares(size);
  // An entry of the diagonal may itself be no more than the rounding of the largest.
  double largest = 0;
  for (std::size_t i = 0; i < size; ++i) largest = std::max(largest, matrix.at(i, i).hi);
  for (std::size_t i = 0; i < size; ++i)
    squares[i] = std::max(matrix.at(i, i).hi, 0x1p-8 * largest);
  const auto subtract = [&](std::size_t k, std::size_t first, std::size_t end) {
    for (std::size_t i = first; i < end; ++i) {
      if (matrix.at(k, i).hi != 0)
        kernel().solve.add_multiple(&matrix.at(i, 0), &matrix.at(k, 0), -matrix.at(k, i), i + 1);
    }
  };
  for (std::size_t end = size, first = 0; end > 0; end = first) {
    pulse();
    first = end - std::min(end, batch_rows);
    for (std::size_t k = end; k < size; ++k) subtract(k, first, end);
    for (std::size_t i = end; i-- > first;) {
      const bool is_void = !(matrix.at(i, i).hi > noise * squares[i]);
      const DD scale = is_void ? DD{} : inverse_sqrt(matrix.at(i, i));
      for (std::size_t j = 0; j < size; ++j) {
        DD& entry = matrix.at(i, j);
        const double most = noise * squares[i] * squares[j] * (j == i ? noise : 1);
        if (is_void && j <= i && !(entry.hi * entry.hi <= most)) return std::nullopt;
        entry = j <= i ? entry * scale : DD{};
      }
      subtract(i, first, i);
    }
  }
  return matrix;
}

}  // namespace

Matrix Matrix::zeros(std::size_t height, std::size_t width) {
  check_memory("the covariance", 5.0 * sizeof(DD) * static_cast<double>(height * width));
  return {width, std::vector<DD>(height * width)};
}

std::vector<DD> product_of(std::span<const DD> left, std::span<const DD> right,
                           std::size_t right_width, const Schedule& schedule, Symmetry symmetry) {
  const std::size_t inner = right.size() / right_width;
  const std::size_t height = inner == 0 ? 0 : left.size() / inner;
  std::vector<DD> product(height * right_width);
  const auto task = [&](std::size_t number) {
    for (std::size_t k = 0; k < inner; ++k) {
      for (std::size_t i = number * batch_rows; i < std::min(height, (number + 1) * batch_rows);
           ++i) {
        if (left[i * inner + k].hi == 0) continue;
        const std::size_t first = symmetry == Symmetry::known ? i : 0;
        kernel().solve.add_multiple(&product[i * right_width + first],
                                    &right[k * right_width + first], left[i * inner + k],
                                    right_width - first);
      }
    }
  };
  const bool is_quick = left.size() * right_width < thread_products;
  run_tasks((height + batch_rows - 1) / batch_rows, [&] { return task; },
            {is_quick ? 1 : schedule.threads, schedule.heartbeat});
  for (std::size_t i = 0; symmetry == Symmetry::known && i < height; ++i) {
    for (std::size_t j = 0; j < i; ++j) product[i * height + j] = product[j * height + i];
  }
  return product;
}

std::vector<DD> transposed(std::span<const DD> rows, std::size_t width) {
  std::vector<DD> turned(rows.size());
  const std::size_t height = rows.size() / width;
  for (std::size_t i = 0; i < rows.size(); ++i) turned[i % width * height + i / width] = rows[i];
  return turned;
}

std::optional<Matrix> root_of(const Matrix& matrix, const Heartbeat& heartbeat) {
  const Pacer pacer(heartbeat);
  // The rounding has grown by a condition that is not known here.
  for (const double noise : {0x1p-100, 0x1p-90, 0x1p-80, 0x1p-70, 0x1p-60}) {
    if (auto root = root_within(matrix, noise)) return root;
  }
  return std::nullopt;
}

}  // namespace sigmafit
