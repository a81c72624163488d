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

/// Writes fitted values, or residuals if the source has targets: a row of targets per input row.
void predict(const Solution& solution, Source& source, double* output, const Schedule& schedule);

struct Score {
  std::uint64_t rows, dropped;
  double rms_error;  ///< the root of the weighted mean squared residual
  double spread;     ///< the same of the target about its own mean
};

/// One Score per target, over its complete rows.
std::vector<Score> score(const Solution& solution, Source& source, const Schedule& schedule);

}  // namespace sigmafit
