// The kernels that survey, multiply and evaluate the columns of a block.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/column.hpp"
#include "kernels/monomials.hpp"
#include "kernels/sums_view.hpp"

namespace sigmafit {

/// A column's range, and the weighted sums of its distance from a pivot and of that squared.
/// A NaN or an infinity in the column makes `sum` non-finite.
struct Survey {
  DD least, greatest;
  double sum, sum_squares;
};

struct WeightTotals {
  double sum, sum_squares;  ///< of the scaled weights
  double sum_logs;          ///< of the weights as given
  std::size_t heaviest_row;
};

/// Maps a value x to (x - origin) * scale, where the scale is a power of two.
struct Shift {
  DD origin;
  double scale;
  bool exact;  ///< every result fits one float64
};

/// Rows of predictors, and how to turn them into shifted terms.
struct Expansion {
  std::size_t rows;
  const Column* predictors;
  const Shift* shifts;
  const Term* terms;
  std::size_t term_count;
};

/// Adds to `sums` the weighted sum of each product in `ranges`, then for each target those of its
/// products with every term and with itself.
struct ProductJob {
  Expansion expansion;
  const double* weights;  ///< null for none
  const ProductRange* ranges;
  std::size_t range_count;
  const Column* targets;
  const Shift* target_shifts;
  std::size_t target_count;
  Upcoming upcoming;
  DD* sums;
};

/// Exact products are summed to about 100 bits, and rounded ones in float64, a few dozen at a time.
enum class Precision : std::uint8_t { exact, rounded };

/// How many standard deviations an origin may lie from the mean of the rows that are summed about
/// it. A steady trend reaches 1.74.
SIGMAFIT_INLINE double drift_limit(Precision precision) {
  return precision == Precision::exact ? 4 : 2;
}

/// By how many powers of two their range or their weights may differ from the unit.
constexpr double unit_slack = 64;

/// A block of a wide linear model, whose sums stay in the workspace from one block to the next.
struct TileJob {
  std::size_t predictors, targets;
  Precision precision;
  bool is_first;
  std::size_t rows;
  const Column* columns;
  const Shift* shifts;
  const double* weights;  ///< null for none; for rounded products, their square roots
  Upcoming upcoming;
  std::size_t share, shares;  ///< which of the tiles it takes, where several threads have the block
};

/// Replaces some terms by their residuals under shifted models, in which none of them takes part.
/// Adds to `sums` the weighted sums of each residual times each term, over the rows that lack no
/// value.
struct ResidualJob {
  Expansion expansion;
  const std::uint32_t* columns;  ///< the terms that are replaced
  std::size_t count;
  const DD* coefficients;  ///< for each of those, of the first `model_terms` terms
  std::size_t model_terms;
  const double* weights;  ///< null for none
  double weight_scale;
  Upcoming upcoming;
  DD* sums;
};

/// One target's model: (origin + scale * sum(coefficient * shifted term)) / divisor.
struct Prediction {
  const DD* coefficients;
  DD origin;
  double scale, divisor;
  Column observed;  ///< if not null, the output is the residual
  double* output;
};

/// The share of a term's size that a probe of aliasing puts down to the solve's rounding.
constexpr double probe_precision = 0x1p-40;

/// A fit cannot estimate the mean at a row where |sum(c * term)| > 1 + slack * sum(|c * term|).
struct Probe {
  const double* coefficients;
  double slack;
};

SIGMAFIT_INLINE double probe_slack(const ColumnType* types, std::size_t predictors) {
  double roundoff = 0;
  for (std::size_t v = 0; v < predictors; ++v) roundoff = greater(roundoff, types[v].roundoff);
  return probe_precision + 16 * roundoff;
}

struct SumsKernels {
  Survey (*survey)(Column column, const double* weights, std::size_t rows, DD pivot);
  /// Writes positive weights times `scale` to `output`.
  WeightTotals (*scale_weights)(const double* weights, std::size_t rows, double greatest,
                                double scale, double* output);
  /// Lists the rows with a non-finite value or a weight that is not positive; returns how many.
  std::size_t (*find_suspects)(const Column* columns, std::size_t column_count,
                               const double* weights, std::size_t rows, std::uint32_t* suspects);
  /// Bytes of workspace for a job on this many terms and targets, and this many products.
  std::size_t (*workspace_bytes)(std::size_t columns, bool weighted, std::size_t products);
  void (*sum_products)(const ProductJob& job, void* workspace);
  std::size_t (*tile_bytes)(const TileJob& job);
  void (*add_tiles)(const TileJob& job, void* workspace);
  void (*collect_tiles)(const TileJob& job, void* workspace, const Monomials& basis, DD* sums);
  std::size_t (*residual_bytes)(const ResidualJob& job);
  void (*sum_residuals)(const ResidualJob& job, void* workspace);
  void (*predict)(const Expansion& expansion, const Prediction* predictions, std::size_t count,
                  Upcoming upcoming, void* workspace);
  /// Writes NaN for each row at which a fit cannot estimate the mean, and 0 for any other. Returns
  /// the number of the former.
  std::size_t (*probe_rows)(const Expansion& expansion, Probe probe, double* output,
                            void* workspace);
  /// Adds `other`, which is left in an unspecified state. Both must hold rows. The workspace
  /// holds two doubles per term.
  void (*merge)(const Monomials& basis, SumsView<double> sums, SumsView<double> other,
                double* workspace);
};

inline namespace SIGMAFIT_TARGET {
extern const SumsKernels sums_kernels;
}

}  // namespace sigmafit
