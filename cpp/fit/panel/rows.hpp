// A block of columns and codes as the rows that a panel's solution was fitted on.
#pragma once

#include "fit/panel/solution.hpp"

namespace sigmafit {

/// Whether rounding each column less its effects to float64 moves no residual and no direction by
/// more than 2^-37 of its typical size.
bool suits_rounded_rows(const Solution& solution);

/// One thread's means.
class PanelRows {
 public:
  explicit PanelRows(const Solution& solution);

  /// From now on results have no low words. The blocks must have targets.
  void round() { is_rounded_ = true; }

  /// The codes of the factors' columns, counted through all factors.
  [[nodiscard]] Column codes_of(std::size_t column) const {
    return block_.columns[predictors_ + column];
  }

  /// The block must outlive the other calls.
  void read(const Block& block);

  /// The terms less their effects. All results are valid until a call for another cohort's target.
  Block terms_of(std::size_t target);
  /// The same, with the endogenous terms' fitted values in their place.
  Block instrumented_terms_of(std::size_t target);
  /// The target less its effects, or without targets in the block 0 less those. Then, without
  /// factors, it has no values.
  Column target_of(std::size_t target);

  /// Writes NaN for each row that lacks an effect, or the target whose rows were fitted.
  void blank_unfitted(std::size_t target, double* output) const;
  /// The rows that have all their labels, and still lack an effect.
  [[nodiscard]] std::size_t count_unseen(std::size_t target) const;

  /// The rows at which the effects do not explain a term that they did in all fitted ones.
  std::size_t count_unexplained(std::size_t target);

  /// For one factor: adds what it has beyond the constant to each row's variance of the mean.
  void add_variance_of_effects(std::size_t target, double* variances) const;

  /// Of a row that has no level, it is 0.
  [[nodiscard]] const std::uint32_t* levels_of(std::size_t factor) const { return levels_[factor]; }

 private:
  void take_effects(const PanelFit::Target& target);
  template <class Visit>
  void for_each_unfitted(std::size_t target, Visit visit) const;

  const Solution& solution_;
  const PanelFit& fit_;
  std::size_t predictors_, inputs_;
  bool is_rounded_ = false;
  Block block_;
  const Within* current_ = nullptr;
  std::vector<Column> columns_, instrumented_;
  std::vector<const std::uint32_t*> levels_;
  std::vector<std::uint32_t> levelless_;  ///< rows, perhaps with repeats
  Buffer<std::uint32_t> level_storage_;
  Buffer<double> values_, fitted_;
  Buffer<std::byte> workspace_;
  std::vector<Shift> shifts_;
};

}  // namespace sigmafit
