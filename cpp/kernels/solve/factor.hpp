// The Cholesky factor R of a Gram matrix, built a column at a time.
#pragma once

#include "kernels/arena.hpp"
#include "kernels/rows.hpp"
#include "kernels/solve/entry.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// Row k of the storage holds row k of R right of the diagonal, column k of R left of it, and on
/// it 1 / R[k][k], so both substitutions run along rows. A dependent column has a zero row, and
/// 0 on the diagonal. `sides` more columns hold right-hand sides for `absorb` to rotate.
template <class T>
class Factor {
 public:
  using Number = Pair<T>;

  Factor(Arena& arena, std::size_t capacity, std::size_t sides)
      : stride_(capacity + sides),
        entries_(arena.take<Number>(capacity * stride_)),
        diagonal_(arena.take<Number>(capacity)) {}

  void clear() { size_ = 0; }
  [[nodiscard]] Number inverse_diagonal(std::size_t k) const { return row(k)[k]; }
  [[nodiscard]] Number& side(std::size_t k, std::size_t which) { return row(k)[size_ + which]; }

  /// Turns a column's products with the columns so far into its coordinates along them: solves
  /// R'x = b in place. Returns x'x, the part of its squared norm that they explain.
  Number forward(Number* b) const {
    Number explained{};
    for (std::size_t k = 0; k < size_; ++k) {
      const Number x = b[k] * row(k)[k];
      b[k] = x;
      add_multiple(b + k + 1, row(k) + k + 1, -x, size_ - k - 1);
      explained = add_product(explained, x, x);
    }
    return explained;
  }

  /// Turns coordinates into coefficients: solves Rx = b in place. `settle(k, b[k], x[k])` has the
  /// last word on each coefficient before the earlier ones are found.
  template <class Settle>
  void backward(Number* b, Settle settle) const {
    for (std::size_t k = size_; k-- > 0;) {
      b[k] = settle(k, b[k], b[k] * row(k)[k]);
      add_multiple(b, row(k), -b[k], k);
    }
  }

  void backward(Number* b) const {
    backward(b, [](std::size_t, Number, Number x) { return x; });
  }

  /// Adds a column, given its coordinates and the squared norm that they leave.
  void append(const Number* coordinates, Number pivot, Mask<T> dependent) {
    for (std::size_t k = 0; k < size_; ++k) row(size_)[k] = row(k)[size_] = coordinates[k];
    const Number inverse = zero_if(dependent, inverse_sqrt(pivot));
    row(size_)[size_] = inverse;
    diagonal_[size_] = pivot * inverse;
    ++size_;
  }

  /// Adds an equation, which is 0 before column `first`, by Givens rotations. Call `mirror`
  /// after the last.
  void absorb(Number* equation, std::size_t first) {
    for (std::size_t k = first; k < size_; ++k) {
      const T size = greater(magnitude(diagonal_[k].hi), magnitude(equation[k].hi));
      const Mask<T> idle = size == 0;
      const T exponent = clamped(exponent_of(size), -980, 980);
      const Number a = scaled(diagonal_[k], power_of_two(-exponent));
      const Number b = scaled(equation[k], power_of_two(-exponent));
      const Number squares = add_product(a * a, b, b);
      const Number inverse = zero_if(idle, inverse_sqrt(squares));
      rotate(row(k) + k + 1, equation + k + 1, select(idle, widened(T{} + 1), a * inverse),
             b * inverse, stride_ - k - 1);
      diagonal_[k] = scaled(squares * inverse, power_of_two(exponent));
      row(k)[k] = scaled(inverse, power_of_two(-exponent));
    }
  }

  void mirror() {
    for (std::size_t j = 0; j < size_; ++j) {
      for (std::size_t k = 0; k < j; ++k) row(j)[k] = row(k)[j];
    }
  }

 private:
  [[nodiscard]] Number* row(std::size_t k) const { return entries_ + k * stride_; }

  std::size_t stride_;
  std::size_t size_ = 0;
  Number* entries_;
  Number* diagonal_;
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
