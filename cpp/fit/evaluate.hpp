// Applies a Solution to rows: fitted values, their bounds, and residuals.
#pragma once

#include <vector>

#include "base/buffer.hpp"
#include "fit/design_rows.hpp"
#include "fit/panel/rows.hpp"
#include "fit/solution.hpp"
#include "fit/uncertainty.hpp"
#include "moments/expansion.hpp"
#include "pass/driver.hpp"
#include "pass/row_sink.hpp"
#include "pass/screen.hpp"

namespace sigmafit {

/// Asks for lower and upper bounds after the fitted values.
struct Band {
  std::vector<Uncertainty> uncertainties;
  /// Per target: the t quantile times the residual deviation of the scaled target, in its unit.
  std::vector<double> widths;
  bool for_new_rows;  ///< whether a row's own noise counts, as 1 / its weight
};

/// Throws unless the columns are the predictors of the fit, and perhaps its targets.
void check_layout(const Solution& solution, const Layout& layout);

std::size_t products_per_prediction(const Solution& solution);

/// One thread's means of evaluating blocks.
class Evaluator {
 public:
  explicit Evaluator(const Solution& solution) : solution_(solution) {
    if (solution.design) design_rows_.emplace(*solution.design);
    if (solution.panel) panel_rows_.emplace(solution);
  }

  /// After `evaluate`; null unless the solution is a panel's.
  PanelRows* panel_rows() { return panel_rows_ ? &*panel_rows_ : nullptr; }

  /// Writes each target's fitted values, or its residuals if the block has targets, to
  /// `output + target * stride`. A missing value gives NaN; an infinite one throws BadValue.
  void evaluate(const Block& block, double* output, std::size_t stride);

  /// The number of rows at which some target's mean cannot be estimated, or with several cohorts
  /// the largest number in any.
  std::size_t count_inestimable(const Block& block);

  /// After `evaluate`, writes the lower and then the upper bounds after the fitted values.
  void bound(const Block& block, const Band& band, double* output, std::size_t stride);

  /// After `evaluate`, writes each row's leverage. What is 1 but for rounding is 1.
  void leverage(const Block& block, const Uncertainty& classical, double* output);

 private:
  void add_squares(const Block& block, const Uncertainty& uncertainty, double* sums, double unit);
  void run(const Block& block, std::size_t cohort, Upcoming upcoming);
  std::size_t probe(const Block& block, std::size_t cohort, double* marks);
  void mend_overflows(const Block& block, double* output, std::size_t stride) const;
  bool needs_screening(const Block& block, const double* output, std::size_t stride);

  const Solution& solution_;
  std::optional<DesignRows> design_rows_;
  std::optional<PanelRows> panel_rows_;
  Screen screen_;
  std::vector<Shift> shifts_;
  std::vector<Prediction> predictions_;
  Buffer<std::byte> workspace_;
  Buffer<double> coordinates_, variances_;
};

/// Fitted values, or residuals if the source has targets: a row of targets per input row, and with
/// a band two more of bounds. Returns how many rows break a relation among the terms that held in
/// all fitted rows. `unseen`, unless null, counts those that lack the effect of a level.
std::uint64_t predict(const Solution& solution, const Band* band, Source& source,
                      const Destination& destination, const Schedule& schedule,
                      std::atomic<std::uint64_t>* unseen = nullptr);

}  // namespace sigmafit
