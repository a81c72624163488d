// Leaves out the rows that a condition rejects, and derives new columns from the rest.
#pragma once

#include <atomic>
#include <optional>

#include "pass/stage.hpp"
#include "stages/program.hpp"

namespace sigmafit {

struct Derivation {
  std::vector<Instruction> program;
  std::vector<std::size_t> outputs;  ///< the predictors and then the targets
  std::size_t predictors = 0;
  std::optional<std::size_t> condition;
  std::optional<std::span<const std::int8_t>>
      mask;                  ///< in its place, by row: 1, 0, or -1 if undecided
  bool keeps_rows = false;   ///< a rejected row stays, with a weight of 0 and no values
  std::size_t own_keys = 0;  ///< so many first keys serve the program alone
  /// If set, the input's weights are standard deviations. Without weights, this is every row's.
  std::optional<double> deviation{};
};

class Expressions : public Stage {
 public:
  explicit Expressions(Derivation derivation) : derivation_(std::move(derivation)) {}

  /// Call it before `worker`.
  void read_from(const Layout& input) { input_ = input; }

  [[nodiscard]] Layout layout_after(Layout input) const override;
  [[nodiscard]] std::size_t products_per_row() const override {
    return 4 * derivation_.program.size();
  }
  [[nodiscard]] bool keeps_rows() const override { return !is_filter() || derivation_.keeps_rows; }
  std::unique_ptr<Worker> worker() override;

  [[nodiscard]] std::uint64_t rows_seen() const { return seen_; }
  [[nodiscard]] std::uint64_t rows_rejected() const { return rejected_; }
  [[nodiscard]] bool is_repeatable() const override { return true; }
  void start_over() override { seen_ = rejected_ = 0; }

 private:
  class Deriver;

  [[nodiscard]] bool is_filter() const { return derivation_.condition || derivation_.mask; }

  [[nodiscard]] bool adds_weights() const {
    return derivation_.deviation || (is_filter() && derivation_.keeps_rows);
  }

  Derivation derivation_;
  Layout input_;
  std::atomic<std::uint64_t> seen_ = 0, rejected_ = 0;
};

}  // namespace sigmafit
