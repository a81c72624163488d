// The kernels of robust errors. A row's score is its weighted residual times each of its terms.
#pragma once

#include "kernels/formula/entry.hpp"

namespace sigmafit {

/// Over the rows that are used: their number, and their weighted residuals and squared residuals.
struct ResidualTotals {
  double rows = 0, sum = 0, squares = 0;
};

struct WeighJob {
  std::size_t rows;
  const double* residuals;  ///< NaN where a value is missing
  const double* weights;    ///< null for none
  double residual_scale, weight_scale;
  double* output;  ///< the scaled weight times the scaled residual; NaN for a row that is not used
};

struct WeighResult {
  ResidualTotals totals;
  double least_square;
};

struct OuterJob {
  std::size_t rows;
  const Column* scores;  ///< of each term
  std::size_t terms;
  const double* directions;  ///< rows of `terms`
  std::size_t direction_count;
  DD* sums;  ///< a square, to whose upper triangle the products are added
};

/// A score in a column of a factor.
struct SparseScore {
  std::uint32_t row, place;
  double score;
};

/// Adds the products of each row's scores with those of the rows that are j <= `lags` away, times
/// `lags + 1 - j`. The first and the last `lags` rows serve only as such neighbours.
struct SparseProductJob {
  std::size_t rows, lags, width;
  const double* dense;  ///< by row, the scores in the first `dense_count` places
  std::size_t dense_count;
  const SparseScore* sparse;  ///< in the order of the rows
  std::size_t sparse_count;
  /// By place, the high and then the low words of its products with the dense places up to it.
  double* with_dense;
  std::size_t dense_stride;  ///< a whole number of vectors
  DD* pairs;  ///< a square which, added to its transpose, has the products of the other places
  void (*heartbeat)();
};

struct ScoresKernels {
  std::size_t (*outer_bytes)(std::size_t directions);
  void (*add_outer_products)(const OuterJob& job, void* workspace);
  void (*add_sparse_products)(const SparseProductJob& job);
  WeighResult (*weigh)(const WeighJob& job);
  /// Writes the term's value, in whichever of its columns the row has it, times `factors`.
  void (*multiply)(const SparseTerm& term, const double* factors, std::size_t rows, double* output);
  /// output = a + b. The output may be `a` if `b` lies after it.
  void (*add)(const double* a, const double* b, std::size_t count, double* output);
  /// y += factor * x
  void (*add_multiple)(double* y, const double* x, double factor, std::size_t count);
  double (*dot)(const double* x, const double* y, std::size_t count);
  /// Adds each of `count` rows of `width` numbers to the start of row `places[i]` of `sums`.
  void (*add_to_rows)(const double* rows, std::size_t width, const std::uint32_t* places,
                      std::size_t count, double* sums, std::size_t sums_width);
};

inline namespace SIGMAFIT_TARGET {
extern const ScoresKernels scores_kernels;
}

}  // namespace sigmafit
