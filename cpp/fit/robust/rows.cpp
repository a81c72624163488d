// With independent rows, the middle is the fit's own sums under the weights (w * residual)^2.
#include <string>

#include "fit/assembly.hpp"
#include "fit/robust/outer_products.hpp"
#include "moments/moments_sink.hpp"
#include "moments/tally_sink.hpp"

namespace sigmafit {
namespace {

class RowsMiddle : public Middle {
 public:
  explicit RowsMiddle(const MiddleJob& job)
      : job_(job), layout_{job.layout.types, job.layout.predictors, true, 0} {
    // The sums need a target, and get the weighted residuals.
    layout_.types.resize(layout_.predictors);
    layout_.types.emplace_back();
    if (!job.solution.design) {
      plain_ = std::make_unique<MomentsSink>(layout_,
                                             std::max<std::size_t>(job.solution.model.degree, 1),
                                             Missing::drop, job.schedule);
      return;
    }
    std::vector<TermShape> shapes;
    for (const DesignTerm& term : job.fit.design.terms()) {
      auto& factors = shapes.emplace_back(TermShape{term.variables, {}}).factors;
      for (const CodedFactor coded : term.factors) factors.push_back(coded.factor);
      std::ranges::sort(factors);
    }
    tallied_ = term_sink(layout_, shapes, job.fit.design.levels().size(), Missing::drop);
  }

  [[nodiscard]] std::size_t products_per_row() const override { return sink().products_per_row(); }
  std::unique_ptr<Worker> worker() override { return std::make_unique<Weigher>(*this); }

  Total take() override {
    std::vector<std::vector<std::uint32_t>> levels;
    for (const auto& own : job_.fit.design.levels()) levels.push_back(indices(own.size()));
    const TermSums sums = plain_ ? TermSums{std::make_shared<Moments>(plain_->take()), {}, {}}
                                 : tallies_by_level(levels);
    const std::size_t terms = job_.solution.terms;
    Matrix products = Matrix::zeros(terms, terms);
    if (!sums.moments->has_rows()) return {std::move(products), {}};
    const Design design(job_.fit.design.terms(), levels, true);
    const Assembly assembly(sums, design, 0, job_.fit.working[job_.target]);
    const double unit = power_of_two(assembly.moments().weight_sums.weight_exponent);
    assembly.for_each_product([&](std::size_t a, std::size_t b, DD part) {
      if (b < terms) products.at(b, a) = products.at(a, b) = products.at(a, b) + scaled(part, unit);
    });
    return {std::move(products), {}};
  }

 private:
  class Weigher : public Worker {
   public:
    explicit Weigher(const RowsMiddle& middle)
        : summer_(middle.sink().worker()), columns_(middle.layout_.types.size()) {}

    void add(const ScoredRows& rows) override {
      const Block& block = rows.block;
      double* const weights = weights_.reserve(block.rows);
      const Column residuals{rows.weighted_residuals, nullptr};
      for (std::size_t i = 0; i < block.rows; ++i) weights[i] = residuals.hi[i] * residuals.hi[i];
      std::copy_n(block.columns.begin(), columns_.size() - 1, columns_.begin());
      columns_.back() = residuals;
      summer_->consume({block.first_row, block.rows, columns_, weights, block.upcoming, {}});
    }

    Sink::Commit finish_piece() override { return summer_->finish_piece(); }

   private:
    std::unique_ptr<Sink::Worker> summer_;
    std::vector<Column> columns_;
    Buffer<double> weights_;
  };

  [[nodiscard]] Sink& sink() const { return plain_ ? static_cast<Sink&>(*plain_) : *tallied_; }

  /// The rows' codes are already levels in the model's order.
  TermSums tallies_by_level(const std::vector<std::vector<std::uint32_t>>& levels) {
    std::vector<std::shared_ptr<Codes>> codes;
    for (const auto& own : levels) {
      std::vector<std::string> labels(own.size());
      std::ranges::transform(own, labels.begin(), [](auto level) { return std::to_string(level); });
      codes.push_back(std::make_shared<Codes>(labels, 0));
    }
    TermSums sums = tallied_->take(codes, layout_.types);
    std::vector<std::vector<std::uint32_t>> places;
    for (const auto& labels : sums.labels) {
      std::ranges::transform(labels, std::back_inserter(places.emplace_back()),
                             [](const std::string& label) { return std::stoi(label); });
    }
    for (Tally& table : sums.targets[0].tables) table.sort(places);
    return sums;
  }

  MiddleJob job_;
  Layout layout_;
  std::unique_ptr<MomentsSink> plain_;
  std::unique_ptr<TermSink> tallied_;
};

}  // namespace

std::unique_ptr<Middle> middle_of_rows(const MiddleJob& job) {
  // Dummy columns would make the scores mostly zeros.
  if (job.fit.design.levels().empty() && suits_rounded_scores(job))
    return middle_of_windows(job, 0);
  return std::make_unique<RowsMiddle>(job);
}

}  // namespace sigmafit
