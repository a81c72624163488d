// The kernels of formulas: expressions over columns, sums per level, and sparse predictions.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/sums/entry.hpp"

namespace sigmafit {

/// Truth is 1 or 0, and NaN where a missing value leaves it open.
enum class Operation : std::uint8_t {
  add,
  subtract,
  multiply,
  divide,
  floor_divide,
  remainder,
  power,
  minimum,
  maximum,
  less,
  less_equal,
  equal,
  both,
  either,
  negation,
  absolute,
  sqrt,
  exp,
  log,
  log2,
  log10,
  log1p,
  sin,
  cos,
};

/// NaN is a missing value. Infinity is an undefined one, such as log(0), and so is all that is
/// computed from it.
struct OperationJob {
  Operation operation;
  std::size_t rows;
  Column a, b;      ///< for one operand, the same
  double *hi, *lo;  ///< without `lo`, the result is rounded
};

/// A cubic in `x - knot` from each knot to the next, the last of which goes on for ever.
struct SplinePiece {
  double knot, coefficients[4];
};

/// The sums of a cell are so many high words, and then as many low words.
SIGMAFIT_INLINE std::size_t tally_stride(std::size_t monomials) {
  return monomials == 1 ? 1 : (monomials + 3) / 4 * 4;
}

struct TallyTarget {
  const std::uint32_t* cells;  ///< of each row; null if there is only one
  double* sums;
};

/// Adds each row's weighted monomials to its cell in each table.
struct TallyJob {
  Expansion expansion;    ///< its terms are the monomials
  const double* weights;  ///< null for none
  double weight_scale;
  const TallyTarget* tables;
  std::size_t table_count;
};

/// Columns of a design that are one product of variables, each within its own cell.
struct SparseTerm {
  const Column* variables;
  const Shift* shifts;
  std::size_t variable_count;
  DD offset;                    ///< is subtracted from the product
  std::uint32_t first_column;   ///< the only one, if there are no `columns`
  const std::int32_t* columns;  ///< of each row; -1 where all are 0
};

/// Adds x'Cx for each row x of a design. That is infinite where it overflows.
struct QuadraticJob {
  const SparseTerm* terms;
  std::size_t term_count, rows;
  const DD* matrix;  ///< symmetric, over all columns
  std::size_t width;
  double* sums;
};

struct FormulaKernels {
  void (*operate)(const OperationJob& job);
  /// The first piece also serves all below its knot.
  void (*spline)(const double* x, std::size_t rows, const SplinePiece* pieces, std::size_t count,
                 double* output);
  std::size_t (*tally_bytes)(std::size_t monomials);
  void (*tally)(const TallyJob& job, void* workspace);
  void (*predict)(const SparseTerm* terms, std::size_t term_count, std::size_t rows,
                  const Prediction& prediction);
  std::size_t (*quadratic_bytes)(std::size_t terms);
  void (*add_quadratic)(const QuadraticJob& job, void* workspace);
};

inline namespace SIGMAFIT_TARGET {
extern const FormulaKernels formula_kernels;
}

}  // namespace sigmafit
