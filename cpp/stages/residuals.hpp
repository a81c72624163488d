// Puts each target's residuals in place of the predictors.
#pragma once

#include "pass/row_sink.hpp"
#include "pass/stage.hpp"

namespace sigmafit {

/// The output has no predictors. Its targets are the residuals, and then the observed values, which
/// are missing wherever their residuals are.
class Residuals : public Stage {
 public:
  /// Each thread calls `make_compute` once. What that makes writes a residual per target.
  Residuals(std::size_t targets, std::size_t products_per_row,
            std::function<ComputeColumns()> make_compute)
      : targets_(targets),
        products_per_row_(products_per_row),
        make_compute_(std::move(make_compute)) {}

  [[nodiscard]] Layout layout_after(Layout input) const override;
  [[nodiscard]] std::size_t products_per_row() const override { return products_per_row_; }
  std::unique_ptr<Worker> worker() override;

 private:
  std::size_t targets_, products_per_row_;
  std::function<ComputeColumns()> make_compute_;
};

}  // namespace sigmafit
