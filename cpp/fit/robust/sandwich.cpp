#include "fit/robust/sandwich.hpp"

#include <cmath>
#include <stdexcept>
#include <utility>

#include "fit/evaluate.hpp"
#include "fit/robust/middle.hpp"
#include "fit/robust/nesting.hpp"

namespace sigmafit {
namespace {

void add(ResidualTotals& totals, const ResidualTotals& more) {
  totals = {totals.rows + more.rows, totals.sum + more.sum, totals.squares + more.squares};
}

bool has_leverage(const Solution& solution) {
  const PanelFit* const fit = solution.panel.get();
  return !fit || (fit->sums->factors.size() < 2 && !fit->first_stage);
}

class SandwichSink : public Sink {
 public:
  SandwichSink(const Solution& solution, const SandwichOptions& options, const Layout& layout,
               const Schedule& schedule)
      : solution_(solution),
        fit_(as_design(solution)),
        layout_(layout),
        heeds_leverage_(layout.keys == 0 && has_leverage(solution)),
        leverage_power_(options.leverage_power),
        results_(solution.outcomes.size()) {
    // Without a power, only rows that the fit passes through need their leverage.
    if (heeds_leverage_) {
      uncertainties_ = classical_uncertainties(
          solution, leverage_power_ > 0 ? std::nullopt : std::optional<std::size_t>(0), schedule);
    }
    if (solution.panel) {
      is_rounded_ = suits_rounded_rows(solution);
      same_as_ = options.same_as;
      same_as_.resize(layout.keys);
      if (!same_as_.empty() && std::ranges::max(same_as_) >= solution.panel->sums->code_columns())
        throw std::invalid_argument("no factor has such a column");
      layout_.types = solution.moments->types;
      layout_.predictors = solution.terms - 1;
    }
    for (std::size_t k = 0; k < results_.size(); ++k) {
      const MiddleJob job{solution, *fit_, k, layout_, schedule, options.is_exact};
      const std::size_t source = solution.panel ? solution.panel->targets[k].source : k;
      middles_.push_back(options.lags      ? middle_of_windows(job, options.lags->at(source))
                         : layout.keys > 0 ? middle_of_clusters(job)
                                           : middle_of_rows(job));
      cohorts_.push_back(cohort_of(solution, k));
      if (solution.panel && solution.panel->first_term == 0)
        nestings_.emplace_back(*solution.panel->sums, same_as_);
    }
  }

  [[nodiscard]] std::size_t products_per_row() const override {
    return products_per_prediction(solution_) + middles_.size() * middles_[0]->products_per_row();
  }
  std::unique_ptr<Worker> worker() override { return std::make_unique<Scorer>(*this); }

  std::vector<Sandwich> take(const Schedule& schedule) {
    for (std::size_t k = 0; k < results_.size(); ++k) {
      const Middle::Total total = std::exchange(middles_[k], {})->take();
      results_[k].is_rounded = total.is_along_directions;
      results_[k].middle = total.is_along_directions
                               ? total.products
                               : along_directions(solution_, k, total.products, schedule);
      results_[k].clusters = total.clusters;
      if (!nestings_.empty()) results_[k].nested = nestings_[k].take();
    }
    return std::move(results_);
  }

 private:
  class Scorer : public Worker {
   public:
    explicit Scorer(SandwichSink& sink)
        : sink_(sink),
          evaluator_(sink.solution_),
          terms_(*sink.fit_),
          piece_(sink.results_.size()) {
      for (const auto& middle : sink.middles_) workers_.push_back(middle->worker());
      for (Nesting& nesting : sink.nestings_) checkers_.emplace_back(nesting);
      if (sink.is_rounded_) evaluator_.panel_rows()->round();
    }

    void consume(const Block& block) override {
      const std::size_t stride = column_stride(block.rows);
      double* const residuals = residuals_.reserve(piece_.size() * stride);
      evaluator_.evaluate(block, residuals, stride);
      PanelRows* const panel = evaluator_.panel_rows();
      if (!panel) terms_.read(block);
      // Codes are quicker to tell apart than labels are.
      keys_.assign(block.keys.begin(), block.keys.end());
      for (std::size_t j = 0; panel && j < keys_.size(); ++j) {
        if (const auto column = sink_.same_as_[j]) keys_[j] = {panel->codes_of(*column)};
      }
      for (std::size_t k = 0; k < piece_.size(); ++k) {
        const Outcome<double>& outcome = sink_.solution_.outcomes[k];
        const Sums& sums = sink_.solution_.moments->cohorts[sink_.cohorts_[k]].sums;
        double* const weighted = residuals + k * stride;
        const auto [totals, least_square] = kernel().scores.weigh(
            {block.rows, weighted, block.weights, power_of_two(-outcome.exponent),
             power_of_two(-sums.weight_sums.weight_exponent), weighted});
        add(piece_[k].totals, totals);
        // The fit passes through any row of leverage 1.
        const bool may_be_pinned = least_square * static_cast<double>(sums.rows) <=
                                   0x1p-70 * std::max(outcome.total, outcome.residual);
        if (sink_.heeds_leverage_ && (sink_.leverage_power_ > 0 || may_be_pinned))
          allow_for_leverage(block, k, weighted);
        Block own = panel ? panel->instrumented_terms_of(k) : block;
        own.keys = keys_;
        if (panel) terms_.read(own);
        if (panel && !checkers_.empty()) checkers_[k].check(own, *panel, weighted);
        workers_[k]->add({own, weighted, totals.rows == static_cast<double>(block.rows), terms_});
      }
    }

    Commit finish_piece() override {
      std::vector<Commit> commits;
      commits.reserve(workers_.size());
      for (const auto& worker : workers_) commits.push_back(worker->finish_piece());
      return [&results = sink_.results_, commits = std::move(commits),
              piece = std::exchange(piece_, std::vector<Sandwich>(piece_.size()))] {
        for (std::size_t k = 0; k < results.size(); ++k) {
          if (commits[k]) commits[k]();
          add(results[k].totals, piece[k].totals);
          results[k].pinned_rows += piece[k].pinned_rows;
        }
      };
    }

   private:
    void allow_for_leverage(const Block& block, std::size_t target, double* weighted) {
      double* const leverages = leverages_.reserve(block.rows);
      evaluator_.leverage(block, sink_.uncertainties_[sink_.cohorts_[target]], leverages);
      const unsigned power = sink_.leverage_power_;
      for (std::size_t i = 0; i < block.rows; ++i) {
        if (std::isnan(weighted[i])) continue;
        const double rest = 1 - leverages[i];
        const double divisor = power == 0 ? 1 : (power == 1 ? std::sqrt(rest) : rest);
        piece_[target].pinned_rows += rest == 0 ? 1 : 0;
        weighted[i] = rest == 0 ? 0 : weighted[i] / divisor;
      }
    }

    SandwichSink& sink_;
    Evaluator evaluator_;
    DesignRows terms_;
    std::vector<std::unique_ptr<Middle::Worker>> workers_;
    std::vector<Nesting::Checker> checkers_;
    std::vector<KeyColumn> keys_;
    std::vector<Sandwich> piece_;
    Buffer<double> residuals_, leverages_;
  };

  const Solution& solution_;
  std::shared_ptr<const DesignFit> fit_;
  Layout layout_;  ///< of the rows that the middles get
  bool heeds_leverage_;
  unsigned leverage_power_;
  std::vector<Uncertainty> uncertainties_;
  std::vector<std::size_t> cohorts_;
  std::vector<std::unique_ptr<Middle>> middles_;
  bool is_rounded_ = false;
  std::vector<std::optional<std::size_t>> same_as_;
  std::deque<Nesting> nestings_;
  std::vector<Sandwich> results_;
};

/// Hands each block to several sinks.
class Sinks : public Sink {
 public:
  explicit Sinks(std::deque<SandwichSink>& sinks) : sinks_(sinks) {}

  [[nodiscard]] std::size_t products_per_row() const override {
    std::size_t products = 0;
    for (const Sink& sink : sinks_) products += sink.products_per_row();
    return products;
  }
  std::unique_ptr<Worker> worker() override {
    auto all = std::make_unique<Workers>();
    for (Sink& sink : sinks_) all->each.push_back(sink.worker());
    return all;
  }

 private:
  struct Workers : Worker {
    void consume(const Block& block) override {
      for (const auto& worker : each) worker->consume(block);
    }
    Commit finish_piece() override {
      std::vector<Commit> commits(each.size());
      std::ranges::transform(each, commits.begin(), &Worker::finish_piece);
      return [commits = std::move(commits)] {
        for (const Commit& commit : commits) commit();
      };
    }

    std::vector<std::unique_ptr<Worker>> each;
  };

  std::deque<SandwichSink>& sinks_;
};

}  // namespace

std::vector<Sandwich> sandwiches_of(const Solution& solution, const SandwichOptions& options,
                                    Source& source, const Schedule& schedule) {
  check_layout(solution, source.layout());
  if (source.layout().targets() == 0) throw std::invalid_argument("residuals need the targets");
  std::deque<SandwichSink> each;
  each.emplace_back(solution, options, source.layout(), schedule);
  if (solution.panel && solution.panel->first_stage)
    each.emplace_back(*solution.panel->first_stage, options, source.layout(), schedule);
  Sinks sinks(each);
  drive(source, sinks, schedule);
  std::vector<Sandwich> all;
  for (SandwichSink& stage : each) std::ranges::move(stage.take(schedule), std::back_inserter(all));
  return all;
}

}  // namespace sigmafit
