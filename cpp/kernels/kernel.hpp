// The boundary between ordinary code and vector code: plain structs and a table of functions.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/double_double.hpp"
#include "kernels/monomials.hpp"
#include "kernels/sums_view.hpp"

namespace sigmafit {

/// Contiguous values. `lo` is null unless they need more than float64's 53 bits.
struct Column {
  const double* hi;
  const double* lo;
};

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

struct MemorySpan {
  const char* start;
  std::size_t bytes;
};

/// Memory that will be read next, to be fetched while the arithmetic runs.
struct Upcoming {
  const MemorySpan* spans;
  std::size_t count;
};

/// Adds to `sums` the weighted sum of each product in `runs`, then for each target those of its
/// products with every term and with itself.
struct ProductJob {
  Expansion expansion;
  const double* weights;  ///< null for none
  const Run* runs;
  std::size_t run_count;
  const Column* targets;
  const Shift* target_shifts;
  std::size_t target_count;
  Upcoming upcoming;
  DD* sums;
};

/// Exact products are summed to about 100 bits, and rounded ones in float64, a few dozen at a time.
enum class Precision : std::uint8_t { exact, rounded };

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
};

/// Adds to `sums` the weighted sums of a shifted model's residual times each term and times itself,
/// over the rows that lack no value.
struct ResidualJob {
  Expansion expansion;
  const DD* coefficients;
  Column target;
  Shift target_shift;
  const double* weights;  ///< null for none
  double weight_scale;
  Upcoming upcoming;
  DD* sums;
};

/// What rounded sums are good for.
enum class Verdict : std::uint8_t {
  sound,
  close_fit,  ///< the predictors' sums are sound, but a target needs its residuals summed
  unsound,
};

/// One target's model: (origin + scale * sum(coefficient * shifted term)) / divisor.
struct Prediction {
  const DD* coefficients;
  DD origin;
  double scale, divisor;
  Column observed;  ///< if not null, the output is the residual
  double* output;
};

/// The number types that kernels convert to float64.
enum class Scalar : std::uint8_t { f64, f32, f16, i32, u32, i16, u16, i8, u8 };

/// `columns` adjacent numbers in each of `rows` rows.
struct Strided {
  const char* start;
  std::ptrdiff_t row_stride;
  std::size_t rows, columns;
  Scalar type;
};

/// What is known of one target's fit besides its coefficients. Sums of squares are in units of
/// 2^(2 * exponent) for the target, and of the weights' own unit.
template <class T>
struct Outcome {
  T rank;
  T centred;  ///< 1 if the terms span a constant, so that `total` is taken about the mean
  T total, regression, residual;
  T exponent;
  T out_of_range;  ///< 1 if a parameter overflowed or underflowed
};

/// Fits every target of `sums` on the terms up to `degree`.
template <class T>
struct SolveJob {
  const Monomials* basis;
  const ColumnType* types;  ///< the predictors, then the sums' targets
  SumsView<const T> sums;
  T rows;
  std::size_t degree;
  bool intercept;
  double ridge;
  bool least_norm;      ///< for one fit: of all solutions the shortest, so that none is aliased
  void (*heartbeat)();  ///< called now and then, unless null

  // Results. Per-term arrays include the constant, also where there is no intercept.
  Outcome<T>* outcomes;
  T* params;         ///< per target and term, in the caller's units; NaN if aliased
  Pair<T>* shifted;  ///< the same for the shifted terms and target; 0 if aliased
  T* probe;          ///< per shifted term; see kernels/solve/alias_probe.hpp
  // The rest may be null; the last two need the first. Weights count in their own unit.
  /// Per target and term, the standard error if the scaled target's residual deviation were 1.
  T* errors;
  /// Up to `most_columns` combinations of the shifted terms, which are orthonormal over the rows.
  Pair<T>* orthonormal;
  /// The same for the terms themselves, each in a unit of its own.
  T* orthonormal_unshifted;

  SIGMAFIT_INLINE void beat() const {
    if (heartbeat) heartbeat();
  }
};

/// How many columns can be independent, counting the constant's even without an intercept.
SIGMAFIT_INLINE std::size_t most_columns(std::size_t terms, double rows) {
  return rows + 1 < static_cast<double>(terms) ? static_cast<std::size_t>(rows) + 1 : terms;
}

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

/// Many small fits of one target each, which the kernels work on one per lane. Their sums and
/// their results are records of doubles; see records.hpp.
struct MemberModel {
  const Monomials* basis;
  const ColumnType* types;  ///< the predictors, then the target
  std::size_t degree;
  bool intercept;
  double ridge;
  double min_rows;      ///< a member with fewer has no result; at least 1
  void (*heartbeat)();  ///< see SolveJob
};

/// Each member's rows are a stretch of the same columns. Values may be missing, but not infinite.
struct MemberRows {
  const Column* predictors;
  Column target;
  const double* weights;  ///< null for none
  const std::uint32_t* starts;
  const std::uint32_t* lengths;
  std::size_t count;
};

/// Runs of consecutive rolling windows. Every window of a run holds the run's core, the entering
/// rows up to its own last, and the leaving rows that it has not yet passed.
struct RollJob {
  const double* const* cores;
  MemberRows entering;  ///< one row per window
  /// For a run of `steps` windows, rows that end with the one which only its last window lacks.
  MemberRows leaving;
  std::size_t steps;
  double* results;  ///< for the entering rows, by their place in the columns
  std::size_t result_stride;
};

/// How text is cut into fields and records. A separator of ' ' means runs of spaces and tabs.
struct Dialect {
  char separator, terminator;
};

/// Kernels may read this many bytes on either side of a text.
constexpr std::size_t text_padding = 64;

/// Where the fields of a text end. Each array needs room for `text_padding` more entries than
/// the text has bytes.
struct FieldIndex {
  std::int32_t* ends;        ///< -1, then the position of the byte after each field
  std::uint32_t* records;    ///< per record, the index in `ends` of its terminator
  std::uint32_t* multiline;  ///< per quoted terminator, the index of the end before its field
  std::size_t end_count, record_count, multiline_count;
};

/// One field of some records. `records` holds the index of the end before each one's first field.
struct Cells {
  const char* text;
  const std::int32_t* ends;
  const std::uint32_t* records;
  std::size_t count, field;
};

/// The decimal exponents for which `parse_decimals` has a power of ten.
constexpr int decimal_exponent_limit = 270;

/// Workspaces must be aligned to this many bytes.
constexpr std::size_t workspace_alignment = 64;

struct Kernel {
  const char* name;

  /// Writes column j of the input to `output + j * output_stride`.
  void (*to_columns)(const Strided& input, double* output, std::size_t output_stride);
  /// Turns the 64-bit integers at `bits` into hi + lo, times `factor`; the least signed integer
  /// becomes NaN if `is_time`. Returns whether any low word is needed.
  bool (*widen_integers)(const double* bits, std::size_t rows, bool is_signed, bool is_time,
                         DD factor, double* hi, double* lo);

  /// Returns false, with the output spoilt, unless all values are whole numbers below 2^51.
  bool (*to_integers)(const double* values, std::size_t rows, std::uint64_t* integers);

  /// Indexes a text that starts at the start of a record.
  void (*find_fields)(const char* text, std::size_t bytes, Dialect dialect, FieldIndex& index);
  /// Converts plain decimals of up to 19 digits, correctly rounded. Other cells become NaN; returns
  /// whether there are any. `powers` points at 10^0 in a table of powers of ten, which NaN follows.
  bool (*parse_decimals)(const Cells& cells, char decimal, const DD* powers, double* output);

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

  std::size_t (*residual_bytes)(std::size_t terms);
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
  /// The same for member records, either of which may hold no rows.
  void (*merge_records)(const Monomials& basis, double* record, double* other, double* workspace);
  /// Bytes of workspace for any job on members of so many rows, or runs of so many windows.
  std::size_t (*member_bytes)(const MemberModel& model, std::size_t rows, std::size_t steps);
  void (*sum_members)(const Monomials& basis, const MemberRows& rows, double* const* records,
                      void* workspace);
  void (*solve_members)(const MemberModel& model, const double* const* records,
                        double* const* results, std::size_t count, void* workspace);
  /// For models that are too wide for lanes: a workspace to solve one member or to predict.
  std::size_t (*wide_member_bytes)(const MemberModel& model);
  void (*solve_member)(const MemberModel& model, const double* record, double* result,
                       void* workspace);

  void (*roll)(const MemberModel& model, const RollJob& job, void* workspace);
  /// Evaluates each row under its own result, or to NaN where that is null. Returns the number of
  /// rows at which that fit cannot estimate the mean.
  std::size_t (*predict_members)(const MemberModel& model, const Column* predictors,
                                 const double* const* results, std::size_t rows, double* output,
                                 void* workspace);
  std::size_t (*solve_bytes)(const SolveJob<double>& job);
  void (*solve)(const SolveJob<double>& job, void* workspace);

  /// Judges the job's sums, which must be of degree 1, in the same workspace.
  Verdict (*judge)(const SolveJob<double>& job, void* workspace);

  /// Adds to `product` the Gram matrix of a linear model times `coefficients`.
  void (*add_gram_product)(const DD* sums, std::size_t terms, const DD* coefficients, DD* product);
};

}  // namespace sigmafit
