// The kernels that work on many small fits, one per lane.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/members/line_cell.hpp"
#include "kernels/solve/entry.hpp"

namespace sigmafit {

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
  bool needs_errors = true;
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

/// What is known of the window that ends at each row.
struct WindowRows {
  const std::uint8_t* skips;    ///< how many of its run's leaving rows it lacks
  const double* factors;        ///< for all its weights; null for none
  const std::uint32_t* places;  ///< of its result
};

/// Runs of consecutive rolling windows. Every window of a run holds the run's core, the entering
/// rows up to its own last, and the leaving rows that it has not yet passed.
struct RollJob {
  const double* const* cores;
  MemberRows entering;  ///< one row per window
  MemberRows leaving;
  WindowRows windows;
  std::size_t steps;  ///< the most rows that enter or leave in any run
  double* results;
  std::size_t result_stride;
};

struct MembersKernels {
  /// The same for member records, either of which may hold no rows.
  void (*merge_records)(const Monomials& basis, double* record, double* other, double* workspace);
  /// Bytes of workspace for any job on members of so many rows, or runs of so many windows.
  std::size_t (*member_bytes)(const MemberModel& model, std::size_t rows, std::size_t steps);
  void (*sum_members)(const Monomials& basis, const MemberRows& rows, double* const* records,
                      void* workspace);
  void (*merge_members)(const Monomials& basis, double* const* records, const double* const* others,
                        std::size_t count, void* workspace);
  void (*solve_members)(const MemberModel& model, const double* const* records,
                        double* const* results, std::size_t count, void* workspace);
  /// For models that are too wide for lanes: a workspace to solve one member or to predict.
  std::size_t (*wide_member_bytes)(const MemberModel& model);
  void (*solve_member)(const MemberModel& model, const double* record, double* result,
                       void* workspace);
  /// As the solve kernels' own, for many targets of one quantity: without the least norm or the
  /// orthonormal terms. 0 bytes, or false, mean that the job does not suit.
  std::size_t (*target_bytes)(const SolveJob<double>& job);
  bool (*solve_targets)(const SolveJob<double>& job, void* workspace);
  void (*roll)(const MemberModel& model, const RollJob& job, void* workspace);
  /// Evaluates each row under its own result, or to NaN where that is null. Returns the number of
  /// rows at which that fit cannot estimate the mean. With `observed` values it gives residuals.
  std::size_t (*predict_members)(const MemberModel& model, const Column* predictors,
                                 Column observed, const double* const* results, std::size_t rows,
                                 double* output, void* workspace);

  /// Passes over NaN.
  double (*largest_magnitude)(const double* values, std::size_t rows);
  /// Subtracts a base from a column with low words. Returns whether the results are exact.
  bool (*find_distances)(Column column, std::size_t rows, double base, double* distances);
  /// Lists the rows with a value that is NaN, or below its least magnitude without being 0.
  std::size_t (*find_misfits)(const LineRows& rows, double least_x, double least_y,
                              std::uint32_t* misfits);
  /// Adds rows from `first` on, and returns the next. It stops when some of the last few have
  /// filled their cells.
  std::size_t (*add_to_lines)(const LineJob& job, std::size_t first);
};

inline namespace SIGMAFIT_TARGET {
extern const MembersKernels members_kernels;
}

}  // namespace sigmafit
