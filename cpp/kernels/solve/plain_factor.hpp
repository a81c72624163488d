// The Cholesky factor R of a symmetric matrix, in float64.
//
// Each entry takes the same steps at any vector width, and none is fused, so all kernels agree.
#pragma once

#include "base/vector.hpp"
#include "kernels/arena.hpp"
#include "kernels/solve/entry.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// The upper triangle is stored in panels of a few columns, each of them row by row.
class PlainFactor {
 public:
  static constexpr std::size_t width = 2 * lanes;

  PlainFactor(Arena& arena, std::size_t size)
      : size_(size),
        padded_((size + width - 1) / width * width),
        entries_(
            reinterpret_cast<double*>(arena.take<Vec>(padded_ * (padded_ + width) / 2 / lanes))),
        inverse_diagonal_(arena.take<double>(padded_)),
        inverse_panel_(arena.take<Row>(padded_)) {}

  /// The length that vectors need. Their elements past the matrix's size must be 0.
  [[nodiscard]] std::size_t padded() const { return padded_; }

  /// Factors the matrix whose entries are entry(i, j) for i <= j. Returns whether it is positive
  /// definite without the rows and columns that it adds to `dependents`, which may be null.
  template <class Entry, class Heartbeat>
  bool factor(Entry entry, Heartbeat heartbeat, Dependents* dependents) {
    for (std::size_t first = 0; first < padded_; first += width) {
      for (std::size_t i = 0; i < first + width; ++i) {
        double* const to = &at(i, first);
        if (i < first && first + width <= size_) {
          for (std::size_t j = 0; j < width; ++j) to[j] = entry(i, first + j);
          continue;
        }
        for (std::size_t j = first; j < first + width; ++j) {
          to[j - first] = i <= j && j < size_ ? entry(i, j) : (i == j ? 1 : 0);
        }
      }
      for (std::size_t top = 0; top < first + width; top += height) {
        subtract_rows_above(top, first);
        if (!finish_rows(top, first, dependents)) return false;
      }
      heartbeat();
    }
    return true;
  }

  /// Solves R'x = b in place.
  void forward(double* b) const {
    for (std::size_t first = 0; first < padded_; first += width) {
      Row rest = Row::from(b + first);
      for (std::size_t k = 0; k < first; ++k) rest.subtract(b[k], Row::from(&at(k, first)));
      rest.store_to(b + first);
      for (std::size_t k = first; k < first + width; ++k) {
        b[k] *= inverse_diagonal_[k];
        for (std::size_t j = k + 1; j < first + width; ++j) b[j] -= b[k] * at(k, j);
      }
    }
  }

  /// Solves Rx = b in place.
  void backward(double* b) const {
    for (std::size_t end = padded_; end > 0; end -= width) {
      const std::size_t first = end - width;
      for (std::size_t k = end; k-- > first;) {
        b[k] *= inverse_diagonal_[k];
        for (std::size_t i = first; i < k; ++i) b[i] -= b[k] * at(i, k);
      }
      for (std::size_t i = 0; i < first; i += lanes) {
        Vec rest = load(b + i);
        for (std::size_t half = end; half > first; half -= lanes) {
          Vec square[lanes];
#pragma GCC unroll 8
          for (std::size_t r = 0; r < lanes; ++r) square[r] = load(&at(i + r, half - lanes));
          transpose(square);
#pragma GCC unroll 8
          for (std::size_t k = 1; k <= lanes; ++k) rest -= b[half - k] * square[lanes - k];
        }
        store(b + i, rest);
      }
    }
  }

  /// The same two for a right-hand side per lane.
  void forward(Vec* b) const {
    for (std::size_t first = 0; first < padded_; first += width) {
      Vec rest[width];
#pragma GCC unroll 16
      for (std::size_t j = 0; j < width; ++j) rest[j] = b[first + j];
      const double* row = &at(0, first);
      for (std::size_t k = 0; k < first; ++k, row += width) {
#pragma GCC unroll 16
        for (std::size_t j = 0; j < width; ++j) rest[j] -= b[k] * row[j];
      }
#pragma GCC unroll 16
      for (std::size_t k = 0; k < width; ++k) {
        const Vec found = b[first + k] = rest[k] * inverse_diagonal_[first + k];
#pragma GCC unroll 16
        for (std::size_t j = k + 1; j < width; ++j) rest[j] -= found * row[k * width + j];
      }
    }
  }

  void backward(Vec* b) const {
    for (std::size_t end = padded_; end > 0; end -= width) {
      const std::size_t first = end - width;
      for (std::size_t k = end; k-- > first;) {
        b[k] *= inverse_diagonal_[k];
        for (std::size_t i = first; i < k; ++i) b[i] -= b[k] * at(i, k);
      }
      const double* rows = &at(0, first);
      for (std::size_t i = 0; i < first; i += width, rows += width * width) {
        Vec rest[width];
#pragma GCC unroll 16
        for (std::size_t r = 0; r < width; ++r) rest[r] = b[i + r];
        for (std::size_t k = width; k-- > 0;) {
#pragma GCC unroll 16
          for (std::size_t r = 0; r < width; ++r) rest[r] -= b[first + k] * rows[r * width + k];
        }
#pragma GCC unroll 16
        for (std::size_t r = 0; r < width; ++r) b[i + r] = rest[r];
      }
    }
  }

  /// Calls visit(j, entry), where entry(i) for i <= j is that of the inverse of R, for as long as
  /// it returns true. Returns whether it always did.
  template <class Visit>
  bool for_each_inverse_column(Visit visit) {
    auto* const entries = reinterpret_cast<double*>(inverse_panel_);
    for (std::size_t own = 0; own < size_; own += width) {
      for (std::size_t i = 0; i < own + width; ++i) inverse_panel_[i] = Row{};
      for (std::size_t j = 0; j < width; ++j) entries[(own + j) * width + j] = 1;
      for (std::size_t end = own + width; end > 0; end -= width) {
        const std::size_t first = end - width;
        for (std::size_t i = end; i-- > 0;) {
          Row row = inverse_panel_[i];
          const double* const factors = &at(i, first);
          for (std::size_t k = width; k-- > (i < first ? 0 : i - first + 1);)
            row.subtract(factors[k], inverse_panel_[first + k]);
          if (i >= first)
            row = {row.first * inverse_diagonal_[i], row.second * inverse_diagonal_[i]};
          inverse_panel_[i] = row;
        }
      }
      for (std::size_t j = own; j < lesser(own + width, size_); ++j) {
        if (!visit(j, [&](std::size_t i) { return entries[i * width + j - own]; })) return false;
      }
    }
    return true;
  }

 private:
  static constexpr std::size_t height = lanes == 8 ? 8 : 4;

  /// One row of a panel.
  struct Row {
    Vec first, second;

    SIGMAFIT_INLINE static Row from(const double* values) {
      return {load(values), load(values + lanes)};
    }

    SIGMAFIT_INLINE void store_to(double* values) const {
      store(values, first);
      store(values + lanes, second);
    }

    SIGMAFIT_INLINE void subtract(double factor, Row other) {
      first -= factor * other.first;
      second -= factor * other.second;
    }
  };

  [[nodiscard]] SIGMAFIT_INLINE double& at(std::size_t i, std::size_t j) const {
    const std::size_t first = j / width * width;
    return entries_[first * (first + width) / 2 + i * width + (j - first)];
  }

  void subtract_rows_above(std::size_t top, std::size_t first) {
    const double* const factors = &at(0, top);
    double* const panel = &at(0, first);
    Row rows[height];
#pragma GCC unroll 8
    for (std::size_t r = 0; r < height; ++r) rows[r] = Row::from(panel + (top + r) * width);
    for (std::size_t k = 0; k < top * width; k += width) {
      const Row above = Row::from(panel + k);
#pragma GCC unroll 8
      for (std::size_t r = 0; r < height; ++r) rows[r].subtract(factors[k + r], above);
    }
#pragma GCC unroll 8
    for (std::size_t r = 0; r < height; ++r) rows[r].store_to(panel + (top + r) * width);
  }

  bool finish_rows(std::size_t top, std::size_t first, Dependents* dependents) {
    for (std::size_t i = top; i < top + height; ++i) {
      double* const values = &at(i, first);
      Row row = Row::from(values);
      for (std::size_t k = top; k < i; ++k) row.subtract(at(k, i), Row::from(&at(k, first)));
      if (i >= first) {
        row.store_to(values);
        const bool is_positive = at(i, i) > 0;
        if (!is_positive && (!dependents || dependents->count == dependents->most)) return false;
        if (!is_positive) dependents->predictors[dependents->count++] = static_cast<unsigned>(i);
        inverse_diagonal_[i] = is_positive ? 1 / square_root(at(i, i)) : 0;
      }
      Row{row.first * inverse_diagonal_[i], row.second * inverse_diagonal_[i]}.store_to(values);
      // Left of the diagonal there is only rubbish, which must not grow.
      for (std::size_t j = first; j < i; ++j) values[j - first] = 0;
    }
    return true;
  }

  std::size_t size_, padded_;
  double* entries_;
  double* inverse_diagonal_;
  Row* inverse_panel_;
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
