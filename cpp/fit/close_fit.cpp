#include "fit/close_fit.hpp"

#include <algorithm>
#include <utility>

#include "base/buffer.hpp"
#include "fit/evaluate.hpp"
#include "kernels/dispatch.hpp"

namespace sigmafit {
namespace {

/// Per target, X'r and then r'r, in the scalings of its sums.
class ResidualSink : public Sink {
 public:
  explicit ResidualSink(const Solution& solution)
      : totals(solution.outcomes.size() * (solution.terms + 1)), solution_(solution) {}

  [[nodiscard]] std::size_t products_per_row() const override { return 4 * totals.size(); }
  std::unique_ptr<Worker> worker() override { return std::make_unique<ResidualSummer>(*this); }

  std::vector<DD> totals;

 private:
  class ResidualSummer : public Worker {
   public:
    explicit ResidualSummer(ResidualSink& sink) : sink_(sink), piece_(sink.totals.size()) {}

    void consume(const Block& block) override {
      const Solution& solution = sink_.solution_;
      const std::size_t predictors = solution.terms - 1;
      void* const workspace = workspace_.reserve(kernel().sums.residual_bytes(solution.terms));
      solution.moments->for_each_target([&](std::size_t k, const Sums& sums, std::size_t place) {
        const Column target = block.columns[predictors + k];
        const ResidualJob job{
            .expansion = expansion_of(block, sums, solution.terms, shifts_),
            .coefficients = &solution.shifted[k * solution.terms],
            .target = target,
            .target_shift = shift_into(sums.scalings[predictors + place], target),
            .weights = block.weights,
            .weight_scale = power_of_two(-sums.weight_sums.weight_exponent),
            .upcoming = k == 0 ? block.upcoming : Upcoming{},
            .sums = &piece_[k * (solution.terms + 1)],
        };
        kernel().sums.sum_residuals(job, workspace);
      });
    }

    Commit finish_piece() override {
      return
          [&totals = sink_.totals, piece = std::exchange(piece_, std::vector<DD>(piece_.size()))] {
            for (std::size_t i = 0; i < totals.size(); ++i) totals[i] = totals[i] + piece[i];
          };
    }

   private:
    ResidualSink& sink_;
    std::vector<DD> piece_;
    std::vector<Shift> shifts_;
    Buffer<std::byte> workspace_;
  };

  const Solution& solution_;
};

}  // namespace

bool can_resum_targets(const Moments& moments) {
  const auto has_rows = [](const Cohort& cohort) { return cohort.sums.rows > 0; };
  return 16 * moments.targets() <= moments.basis().predictors * moments.cohorts.size() &&
         std::ranges::all_of(moments.cohorts, has_rows);
}

Moments resum_targets(Moments moments, Source& source, const Schedule& schedule) {
  const auto shared = std::make_shared<Moments>(std::move(moments));
  const Solution solution = solve(shared, {}, Detail::coefficients, schedule);
  ResidualSink sink(solution);
  drive(source, sink, schedule);

  const std::size_t terms = solution.terms;
  for (auto& [targets, sums] : shared->cohorts) {
    for (std::size_t place = 0; place < targets.size(); ++place) {
      const DD* coefficients = &solution.shifted[targets[place] * terms];
      const DD* products = &sink.totals[targets[place] * (terms + 1)];
      DD* cross = &sums.values[sums.basis->target_offset(place)];
      std::copy_n(products, terms + 1, cross);
      kernel().solve.add_gram_product(sums.values.data(), terms, coefficients, cross);
      for (std::size_t t = 0; t < terms; ++t) {
        cross[terms] = add_product(cross[terms], coefficients[t], products[t] + cross[t]);
      }
    }
  }
  return std::move(*shared);
}

}  // namespace sigmafit
