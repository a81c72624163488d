// Values and predictions of terms that are 0 outside one cell, without their dummy columns.
#pragma once

#include "kernels/formula/operations.hpp"
#include "kernels/sums/predict.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

SIGMAFIT_INLINE VecPair shifted(Column column, const Shift& shift, std::size_t row,
                                std::size_t count) {
  const Vec scale = splat(shift.scale);
  const VecPair value = scaled(load(column, row, count), scale);
  const VecPair origin = scaled(splat(shift.origin), scale);
  return column.lo || shift.origin.lo != 0 ? difference(value, origin)
                                           : two_sum(value.hi, -origin.hi);
}

SIGMAFIT_INLINE VecPair value_of(const SparseTerm& term, std::size_t row, std::size_t count) {
  VecPair value = widened(splat(1.0));
  for (std::size_t f = 0; f < term.variable_count; ++f) {
    const VecPair z = shifted(term.variables[f], term.shifts[f], row, count);
    value = f == 0 ? z : value * z;
  }
  return term.offset.hi == 0 ? value : difference(value, splat(term.offset));
}

inline void predict_sparse(const SparseTerm* terms, std::size_t term_count, std::size_t rows,
                           const Prediction& prediction) {
  const DD* const coefficients = prediction.coefficients;
  VecPair sums[strip_steps];
  for (std::size_t first = 0; first < rows; first += strip_rows) {
    const std::size_t length = lesser(strip_rows, rows - first);
    for (std::size_t i = 0; i < steps_for(length); ++i) sums[i] = splat(coefficients[0]);
    for (const SparseTerm* term = terms; term != terms + term_count; ++term) {
      for (std::size_t i = 0; i < length; i += lanes) {
        const std::size_t used = lesser(lanes, length - i);
        VecPair factor = splat(coefficients[term->first_column]);
        for (std::size_t k = 0; term->columns && k < lanes; ++k) {
          const std::int32_t column = term->columns[first + i + lesser(k, used - 1)];
          const DD own = scaled(coefficients[greater(column, 0)], static_cast<double>(column >= 0));
          factor.hi[k] = own.hi;
          factor.lo[k] = own.lo;
        }
        add_term(sums[i / lanes], factor,
                 zero_if(factor.hi == 0, value_of(*term, first + i, used)));
      }
    }
    write_strip(prediction, sums, first, length);
  }
}

/// A term in a vector of rows. Where it has no column, it is 0 in the constant's.
struct PlacedValues {
  VecPair values;
  std::size_t columns[lanes];
};

inline std::size_t quadratic_bytes(std::size_t terms) { return (terms + 1) * sizeof(PlacedValues); }

inline void add_quadratic(const QuadraticJob& job, void* workspace) {
  auto* const placed = static_cast<PlacedValues*>(workspace);
  placed[0] = {widened(splat(1.0)), {}};
  const auto entries = [&](const PlacedValues& a, const PlacedValues& b) SIGMAFIT_LAMBDA {
    const auto at = [&](std::size_t k) {
      return job.matrix[a.columns[k] * job.width + b.columns[k]];
    };
    return VecPair{from_lanes([&](std::size_t k) { return at(k).hi; }),
                   from_lanes([&](std::size_t k) { return at(k).lo; })};
  };
  for (std::size_t row = 0; row < job.rows; row += lanes) {
    const std::size_t count = lesser(lanes, job.rows - row);
    VecPair total = splat(job.matrix[0]);
    Mask<Vec> is_missing{};
    for (std::size_t t = 1; t <= job.term_count; ++t) {
      const SparseTerm& term = job.terms[t - 1];
      PlacedValues& own = placed[t];
      for (std::size_t k = 0; k < lanes; ++k) {
        own.columns[k] =
            term.columns ? greater(term.columns[row + lesser(k, count - 1)], 0) : term.first_column;
      }
      const Vec is_placed =
          from_lanes([&](std::size_t k) { return own.columns[k] == 0 ? 0.0 : 1.0; });
      own.values = zero_if(is_placed == 0, value_of(term, row, count));
      is_missing |= !(magnitude(own.values.hi) >= 0);
      VecPair half = scaled(loose_product(entries(own, own), own.values), splat(0.5));
      for (std::size_t u = 0; u < t; ++u) add_term(half, entries(own, placed[u]), placed[u].values);
      total = add_product(total, two_sum(2 * half.hi, 2 * half.lo), own.values);
    }
    const Vec beyond = is_missing ? splat(__builtin_nan("")) : splat(__builtin_inf());
    const Vec found = total.hi * 0 == 0 ? greater(total.hi, Vec{}) : beyond;
    store(job.sums + row, count, load(job.sums + row, count, 0) + found);
  }
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
