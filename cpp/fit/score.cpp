#include "fit/score.hpp"

#include <cmath>
#include <limits>
#include <stdexcept>

#include "fit/evaluate.hpp"
#include "moments/describe.hpp"
#include "moments/moments_sink.hpp"

namespace sigmafit {
namespace {

constexpr double missing = std::numeric_limits<double>::quiet_NaN();

/// Takes the moments of the residuals and of the observed values, as targets with no predictor.
class ScoreSink : public Sink {
 public:
  ScoreSink(const Solution& solution, const Layout& input, const Schedule& schedule)
      : solution_(solution),
        layout_(layout_for(input)),
        moments_(layout_, 1, Missing::drop, schedule) {}

  [[nodiscard]] std::size_t products_per_row() const override {
    return products_per_prediction(solution_) + moments_.products_per_row();
  }
  std::unique_ptr<Worker> worker() override { return std::make_unique<Scorer>(*this); }
  Moments take() { return moments_.take(); }

 private:
  class Scorer : public Worker {
   public:
    explicit Scorer(ScoreSink& sink)
        : targets_(sink.solution_.outcomes.size()),
          evaluator_(sink.solution_),
          accumulator_(sink.moments_.worker()),
          columns_(2 * targets_) {}

    void consume(const Block& block) override {
      const std::size_t stride = column_stride(block.rows);
      double* residuals = values_.reserve(2 * targets_ * stride);
      evaluator_.evaluate(block, residuals, stride);
      for (std::size_t k = 0; k < targets_; ++k) {
        const Column observed = block.columns.last(targets_)[k];
        const double* residual = residuals + k * stride;
        double* kept = residuals + (targets_ + k) * stride;
        for (std::size_t i = 0; i < block.rows; ++i) {
          kept[i] = std::isnan(residual[i]) ? missing : observed.hi[i];
        }
        columns_[k] = {residual, nullptr};
        columns_[targets_ + k] = {kept, observed.lo};
      }
      try {
        accumulator_->consume({block.first_row, block.rows, columns_, block.weights, {}, {}});
      } catch (const BadValue& bad) {
        // The input has passed already, so this is a residual that overflowed.
        throw BadValue(BadValue::Problem::overflow, bad.row,
                       block.columns.size() - targets_ + bad.column, bad.value);
      }
    }

    Commit finish_piece() override { return accumulator_->finish_piece(); }

   private:
    std::size_t targets_;
    Evaluator evaluator_;
    std::unique_ptr<Worker> accumulator_;
    std::vector<Column> columns_;
    Buffer<double> values_;
  };

  static Layout layout_for(const Layout& input) {
    Layout layout{std::vector(input.targets(), ColumnType{}), 0, input.weighted, {}};
    for (std::size_t j = input.predictors; j < input.types.size(); ++j) {
      layout.types.push_back(input.types[j]);
    }
    return layout;
  }

  const Solution& solution_;
  Layout layout_;
  MomentsSink moments_;
};

}  // namespace

Moments residual_moments(const Solution& solution, Source& source, const Schedule& schedule) {
  check_layout(solution, source.layout());
  if (source.layout().targets() == 0) throw std::invalid_argument("a score needs the targets");
  ScoreSink sink(solution, source.layout(), schedule);
  drive(source, sink, schedule);
  return sink.take();
}

std::vector<Score> scores_of(const Moments& moments) {
  if (moments.basis().predictors != 0 || moments.targets() % 2 != 0) {
    throw std::invalid_argument("these are not the moments of residuals");
  }
  std::vector<Score> scores(moments.targets() / 2);
  for (const Cohort& cohort : moments.cohorts) {
    const Description description(moments, cohort);
    for (std::size_t place = 0; place < cohort.targets.size(); ++place) {
      const std::size_t column = cohort.targets[place];
      Score& result = scores[column % scores.size()];
      if (cohort.sums.rows == 0) throw NoRows(column % scores.size(), cohort.sums.dropped);
      result.rows = cohort.sums.rows;
      result.dropped = cohort.sums.dropped;
      if (column < scores.size()) {
        result.rms_error = std::hypot(description.mean(place), description.spread(place));
      } else {
        result.spread = description.spread(place);
      }
    }
  }
  return scores;
}

}  // namespace sigmafit
