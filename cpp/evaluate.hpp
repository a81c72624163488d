// Applies a Solution to rows: fitted values, residuals and scores.
#pragma once

#include <cstdint>
#include <vector>

#include "buffer.hpp"
#include "driver.hpp"
#include "screen.hpp"
#include "solution.hpp"

namespace sigmafit {

/// One thread's means of evaluating blocks.
class Evaluator {
 public:
  explicit Evaluator(const Solution& solution) : solution_(solution) {}

  /// Writes each target's fitted values, or its residuals if the block has targets, to
  /// `output + target * stride`. A missing value gives NaN; an infinite one throws BadValue.
  void evaluate(const Block& block, double* output, std::size_t stride);

 private:
  const Solution& solution_;
  Screen screen_;
  std::vector<Shift> shifts_;
  std::vector<Prediction> predictions_;
  Buffer<std::byte> workspace_;
};

/// Receives rows of results in input order.
using RowWriter = std::function<void(std::span<const double>)>;

/// Fitted values, or residuals if the source has targets: a row of targets per input row. The
/// first form needs a source that knows its number of rows.
void predict(const Solution& solution, Source& source, double* output, const Schedule& schedule);
void predict(const Solution& solution, Source& source, const RowWriter& write,
             const Schedule& schedule);

struct Score {
  std::uint64_t rows, dropped;
  double rms_error;  ///< the root of the weighted mean squared residual
  double spread;     ///< the same of the target about its own mean
};

/// The moments of each target's residuals and then of the targets, over its complete rows. They
/// add across sources.
Moments residual_moments(const Solution& solution, Source& source, const Schedule& schedule);

/// One Score per target, from `residual_moments`.
std::vector<Score> scores_of(const Moments& moments);

}  // namespace sigmafit
