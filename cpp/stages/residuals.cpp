#include "stages/residuals.hpp"

#include <cmath>
#include <stdexcept>
#include <utility>

#include "base/buffer.hpp"

namespace sigmafit {
namespace {

class ResidualWorker : public Stage::Worker {
 public:
  ResidualWorker(std::size_t targets, ComputeColumns compute)
      : targets_(targets), compute_(std::move(compute)), columns_(2 * targets) {}

  void apply(Block& block) override {
    const std::size_t stride = column_stride(block.rows);
    double* const residuals = values_.reserve(2 * targets_ * stride);
    compute_(block, residuals, stride);
    predictors_ = block.columns.size() - targets_;
    for (std::size_t k = 0; k < targets_; ++k) {
      const Column observed = block.columns[predictors_ + k];
      const double* residual = residuals + k * stride;
      double* kept = residuals + (targets_ + k) * stride;
      for (std::size_t i = 0; i < block.rows; ++i) {
        kept[i] = std::isnan(residual[i]) ? residual[i] : observed.hi[i];
      }
      columns_[k] = {residual, nullptr};
      columns_[targets_ + k] = {kept, observed.lo};
    }
    block.columns = columns_;
    block.upcoming = {};
  }

  /// The input has passed already, so this is a residual that overflowed.
  void trace_back(BadValue& bad) const override {
    bad.problem = BadValue::Problem::overflow;
    bad.column += predictors_;
  }

 private:
  std::size_t targets_, predictors_ = 0;
  ComputeColumns compute_;
  std::vector<Column> columns_;
  Buffer<double> values_;
};

}  // namespace

Layout Residuals::layout_after(Layout input) const {
  if (input.targets() != targets_) throw std::invalid_argument("residuals need the targets");
  Layout output{std::vector(targets_, ColumnType{}), 0, input.weighted, input.keys};
  std::ranges::copy(std::span(input.types).last(targets_), std::back_inserter(output.types));
  return output;
}

std::unique_ptr<Stage::Worker> Residuals::worker() {
  return std::make_unique<ResidualWorker>(targets_, make_compute_());
}

}  // namespace sigmafit
