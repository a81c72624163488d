// What searches among a model's columns work on, and what they give.
#pragma once

#include <atomic>

#include "fit/solution.hpp"

namespace sigmafit {

/// The slope of each column, for the scaled columns and target.
using Slopes = std::vector<DD>;

/// The products of the columns and then the target, about their means or without an intercept about
/// 0, over the total weight.
class Gram {
 public:
  /// The moments must be linear, with one target and some rows, and must outlive it.
  Gram(const Moments& moments, bool intercept);

  [[nodiscard]] const Sums& sums() const { return sums_; }
  [[nodiscard]] bool has_intercept() const { return intercept_; }
  [[nodiscard]] std::size_t columns() const { return means_.size() - 1; }
  /// 0 for a column that is no more than the noise of its rounding.
  [[nodiscard]] DD at(std::size_t a, std::size_t b) const;
  /// What rounding may have added to a column's square.
  [[nodiscard]] double noise(std::size_t column) const { return noise_[column]; }
  /// The standard deviation, or for a constant column its size.
  [[nodiscard]] double spread(std::size_t column) const;
  /// Turns a scaled value into the caller's unit.
  [[nodiscard]] double in_units(double value, std::size_t column) const;

  /// With the constant's first, as a Solution has them.
  [[nodiscard]] std::vector<DD> shifted(const Slopes& slopes) const;
  /// The same in the caller's units.
  [[nodiscard]] std::vector<double> params(const Slopes& slopes) const;
  /// From the slopes in the caller's units.
  [[nodiscard]] Slopes slopes_of(std::span<const double> params) const;

 private:
  [[nodiscard]] DD centred(std::size_t a, std::size_t b) const;
  [[nodiscard]] double ticks(std::size_t column) const;

  const Moments& moments_;
  const Sums& sums_;
  bool intercept_;
  DD share_;
  std::vector<DD> means_, zeros_;
  std::vector<double> noise_;
  std::vector<bool> is_void_;
};

/// Counts the work that is done, in millionths of a search.
using SearchProgress = std::atomic<std::uint64_t>;
constexpr std::uint64_t whole_search = 1'000'000;

using Search = std::function<std::vector<Slopes>(const Gram&, SearchProgress&)>;

struct Fold {
  std::shared_ptr<const Moments> training, held;
};

/// Errors are the roots of weighted mean squares.
struct Candidates {
  std::vector<std::vector<double>> params;  ///< the constant's first, also without an intercept
  std::vector<double> errors;
  std::vector<std::vector<double>> held_errors;  ///< by fold; NaN for one without rows
};

/// Runs the search on all rows, and on the training rows of each fold. Where one of those gives
/// fewer candidates, its last stands for the rest.
Candidates find_candidates(const Moments& all, std::span<const Fold> folds, bool intercept,
                           const Search& search, const Schedule& schedule,
                           SearchProgress& progress);

}  // namespace sigmafit
