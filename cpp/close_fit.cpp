#include "close_fit.hpp"

#include <algorithm>
#include <cmath>

#include "evaluate.hpp"
#include "kernels/dispatch.hpp"
#include "kernels/frame.hpp"
#include "moments_sink.hpp"

namespace sigmafit {
namespace {

/// Takes moments with the residuals as predictors and the predictors as targets, since targets
/// are not multiplied with each other.
class ResidualSink : public Sink {
 public:
  ResidualSink(const Solution& solution, const Layout& input)
      : solution_(solution),
        layout_{std::vector(input.types.size(), ColumnType{}), input.targets(), input.weighted, {}},
        moments_(layout_, 1, Missing::drop_jointly) {}

  [[nodiscard]] std::size_t products_per_row() const override {
    return 2 * moments_.products_per_row();
  }
  std::unique_ptr<Worker> worker() override { return std::make_unique<Hand>(*this); }
  Sums take() { return std::move(moments_.take().cohorts[0].sums); }

 private:
  class Hand : public Worker {
   public:
    explicit Hand(ResidualSink& sink)
        : targets_(sink.layout_.predictors),
          evaluator_(sink.solution_),
          accumulator_(sink.moments_.worker()) {}

    void consume(const Block& block) override {
      const std::size_t stride = column_stride(block.rows);
      double* residuals = residuals_.reserve(targets_ * stride);
      evaluator_.evaluate(block, residuals, stride);
      columns_.clear();
      for (std::size_t k = 0; k < targets_; ++k) columns_.push_back({residuals + k * stride, nullptr});
      columns_.insert(columns_.end(), block.columns.begin(), block.columns.end() - std::ptrdiff_t(targets_));
      accumulator_->consume({block.first_row, block.rows, columns_, block.weights, block.upcoming, {}});
    }

    Commit finish_piece() override { return accumulator_->finish_piece(); }

   private:
    std::size_t targets_;
    Evaluator evaluator_;
    std::unique_ptr<Worker> accumulator_;
    std::vector<Column> columns_;
    Buffer<double> residuals_;
  };

  const Solution& solution_;
  Layout layout_;
  MomentsSink moments_;
};

/// X'r and then r'r for target k, in the frames and the weights' unit of `sums`.
std::vector<DD> residual_products(const Sums& residuals, const Sums& sums, std::size_t k,
                                  bool is_time) {
  const Basis& own = *residuals.basis;
  const std::size_t predictors = sums.basis->predictors;
  const DD per_weight = sums.weight() / residuals.weight();
  const DD unit = widened(
      power_of_two(residuals.frames[k].exponent - sums.frames[predictors + k].exponent) *
      (is_time ? nanoseconds_per_second : 1));
  const DD own_mean = residuals.values[own.column_sum(k)] / residuals.weight();
  const DD mean = (own_mean - locate_zero(residuals.frames[k])) * unit;
  const auto centred = [&](std::size_t product, std::size_t other) {
    return add_product(residuals.values[product], -own_mean, residuals.values[other]) * unit * per_weight;
  };

  std::vector<DD> products{mean * sums.weight()};
  for (std::size_t v = 0; v < predictors; ++v) {
    const double rescale = power_of_two(residuals.frames[own.predictors + v].exponent - sums.frames[v].exponent);
    const DD covariation = centred(own.target_offset(v) + 1 + k, own.target_offset(v));
    products.push_back(add_product(scaled(covariation, rescale), mean, sums.values[1 + v]));
  }
  products.push_back(add_product(centred(own.column_square(k), own.column_sum(k)) * unit, mean, products[0]));
  return products;
}

}  // namespace

bool can_resum_targets(const Moments& moments) {
  // Residuals come in the caller's units, where they must neither overflow nor lose bits.
  const auto is_moderate = [](const Frame& frame) { return std::abs(frame.exponent) < 800; };
  return moments.cohorts.size() == 1 && 32 * moments.targets() <= moments.basis().predictors &&
         std::ranges::all_of(moments.cohorts[0].sums.frames, is_moderate);
}

Moments resum_targets(Moments moments, Source& source, const Schedule& schedule) {
  const auto shared = std::make_shared<Moments>(std::move(moments));
  const Solution solution = solve(shared, {}, Detail::coefficients, schedule.heartbeat);
  ResidualSink sink(solution, source.layout());
  drive(source, sink, schedule);
  const Sums residuals = sink.take();

  Sums& sums = shared->cohorts[0].sums;
  const std::size_t terms = solution.terms;
  for (std::size_t k = 0; k < sums.targets(); ++k) {
    const std::vector<DD> products =
        residual_products(residuals, sums, k, shared->types[terms - 1 + k].is_time());
    const DD* coefficients = &solution.shifted[k * terms];
    DD* cross = &sums.values[sums.basis->target_offset(k)];
    std::ranges::copy(products, cross);
    kernel().add_gram_product(sums.values.data(), terms, coefficients, cross);
    for (std::size_t t = 0; t < terms; ++t) {
      cross[terms] = add_product(cross[terms], coefficients[t], products[t] + cross[t]);
    }
  }
  return std::move(*shared);
}

}  // namespace sigmafit
