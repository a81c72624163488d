#include "fit/evaluate.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <utility>

#include "fit/far_values.hpp"
#include "fit/linear_form.hpp"
#include "kernels/dispatch.hpp"

namespace sigmafit {
namespace {

constexpr double missing = std::numeric_limits<double>::quiet_NaN();

/// Those of the columns that the rows come with.
const Moments& input_moments(const Solution& solution) {
  return solution.panel ? *solution.panel->sums->moments : *solution.moments;
}

std::size_t code_columns(const Solution& solution) {
  if (solution.panel) return solution.panel->sums->code_columns();
  return solution.design ? solution.design->design.levels().size() : 0;
}

}  // namespace

void check_layout(const Solution& solution, const Layout& layout) {
  const Moments& moments = input_moments(solution);
  if (layout.predictors != moments.basis().predictors + code_columns(solution) ||
      (layout.targets() != 0 && layout.targets() != moments.targets())) {
    throw std::invalid_argument("the columns are not those of the fit");
  }
  if (code_columns(solution) == 0 && !solution.panel) check_quantities(moments.types, layout.types);
}

std::size_t products_per_prediction(const Solution& solution) {
  return 3 * (solution.design ? 2 * solution.design->design.terms().size() + 1 : solution.terms) *
             (1 + solution.outcomes.size()) +
         (solution.panel ? 30 * code_columns(solution) : 0);
}

/// Makes the predictions, in the scalings of this cohort.
void Evaluator::run(const Block& block, std::size_t cohort, Upcoming upcoming) {
  if (design_rows_) {
    for (const Prediction& prediction : predictions_) design_rows_->predict(cohort, prediction);
    return;
  }
  const Sums& sums = solution_.moments->cohorts[cohort].sums;
  kernel().sums.predict(
      expansion_of(panel_rows_ ? panel_rows_->terms_of(cohort) : block, sums, solution_.terms,
                   shifts_),
      predictions_.data(), predictions_.size(), upcoming,
      workspace_.reserve(kernel().sums.workspace_bytes(solution_.terms, false, 0)));
}

/// Writes NaN for each row that fails the cohort's probe, and 0 for the rest.
std::size_t Evaluator::probe(const Block& block, std::size_t cohort, double* marks) {
  const Moments& moments = *solution_.moments;
  const std::size_t terms = solution_.terms;
  if (design_rows_) {
    // A typical row's rounding moves the probe by 1. This leaves room for rows that are far out.
    constexpr double most_noise = 64;
    std::vector<DD> coefficients(terms);
    std::ranges::transform(std::span(solution_.probes).subspan(cohort * terms, terms),
                           coefficients.begin(), [](double probe) { return widened(probe); });
    design_rows_->predict(cohort, {coefficients.data(), {}, 1, 1, {}, marks});
    std::transform(marks, marks + block.rows, marks,
                   [](double x) { return std::abs(x) > most_noise ? missing : 0; });
    return static_cast<std::size_t>(
        std::count_if(marks, marks + block.rows, [](double x) { return x != 0; }));
  }
  return kernel().sums.probe_rows(
      expansion_of(block, moments.cohorts[cohort].sums, terms, shifts_),
      {&solution_.probes[cohort * terms],
       probe_slack(moments.types.data(), moments.basis().predictors)},
      marks, workspace_.reserve(kernel().sums.workspace_bytes(terms, false, 0)));
}

std::size_t Evaluator::count_inestimable(const Block& block) {
  std::size_t most = 0;
  for (std::size_t c = 0; c < solution_.moments->cohorts.size(); ++c) {
    const auto coefficients =
        std::span(solution_.probes).subspan(c * solution_.terms, solution_.terms);
    if (std::ranges::any_of(coefficients, [](double x) { return x != 0; }))
      most = std::max(most, probe(block, c, coordinates_.reserve(block.rows)));
    if (panel_rows_) most = std::max(most, panel_rows_->count_unexplained(c));
  }
  return most;
}

void Evaluator::add_squares(const Block& block, const Uncertainty& uncertainty, double* sums,
                            double unit) {
  if (design_rows_ && !uncertainty.covariance.empty() && unit == 1)
    return design_rows_->add_quadratic(uncertainty.cohort, uncertainty.covariance, sums);
  constexpr std::size_t at_once = 16;
  const std::size_t terms = solution_.terms;
  const std::size_t count = uncertainty.combinations.size() / terms;
  const std::size_t stride = column_stride(block.rows);
  double* const values = coordinates_.reserve(at_once * stride);
  for (std::size_t first = 0; first < count; first += at_once) {
    pulse();
    predictions_.clear();
    for (std::size_t t = first; t < std::min(first + at_once, count); ++t) {
      predictions_.push_back({&uncertainty.combinations[t * terms],
                              {},
                              1 / unit,
                              1,
                              {},
                              values + (t - first) * stride});
    }
    run(block, uncertainty.cohort, {});
    for (const Prediction& prediction : predictions_) {
      for (std::size_t i = 0; i < block.rows; ++i)
        sums[i] += prediction.output[i] * prediction.output[i];
    }
  }
}

void Evaluator::leverage(const Block& block, const Uncertainty& classical, double* output) {
  const Sums& sums = solution_.moments->cohorts[classical.cohort].sums;
  const double unit = power_of_two(-sums.weight_sums.weight_exponent);
  std::fill_n(output, block.rows, 0.0);
  add_squares(block, classical, output, 1);
  if (panel_rows_) panel_rows_->add_variance_of_effects(classical.cohort, output);
  for (std::size_t i = 0; i < block.rows; ++i) {
    const double leverage = output[i] * (block.weights ? block.weights[i] * unit : unit);
    output[i] = std::abs(1 - leverage) < 0x1p-36 ? 1 : leverage;
  }
}

void Evaluator::bound(const Block& block, const Band& band, double* output, std::size_t stride) {
  const std::size_t targets = solution_.outcomes.size();
  double* const deviation = variances_.reserve(2 * block.rows);
  for (const Uncertainty& uncertainty : band.uncertainties) {
    const Sums& sums = solution_.moments->cohorts[uncertainty.cohort].sums;
    const double noise = band.for_new_rows ? power_of_two(sums.weight_sums.weight_exponent) : 0;
    const auto find_variances = [&](double unit, double* sums) {
      probe(block, uncertainty.cohort, sums);
      for (std::size_t i = 0; i < block.rows; ++i) {
        const double own = band.for_new_rows && block.weights ? noise / block.weights[i] : noise;
        sums[i] += own / unit / unit;
      }
      add_squares(block, uncertainty, sums, unit);
    };
    find_variances(1, deviation);
    // A variance overflows long before its root does.
    constexpr double far_unit = 0x1p600;
    double* const far = deviation + block.rows;
    if (std::any_of(deviation, far, [](double x) { return std::isinf(x); }))
      find_variances(far_unit, far);
    for (std::size_t i = 0; i < block.rows; ++i)
      deviation[i] =
          std::isinf(deviation[i]) ? std::sqrt(far[i]) * far_unit : std::sqrt(deviation[i]);
    for (const auto k : uncertainty.targets) {
      const double* fitted = output + k * stride;
      for (std::size_t i = 0; i < block.rows; ++i) {
        const double reach = band.widths[k] * deviation[i];
        output[(targets + k) * stride + i] = fitted[i] - reach;
        output[(2 * targets + k) * stride + i] = fitted[i] + reach;
      }
    }
  }
}

/// A value that is not finite shows in the results, unless it is a weight or its coefficient is 0.
bool Evaluator::needs_screening(const Block& block, const double* output, std::size_t stride) {
  const std::size_t predictors = solution_.moments->basis().predictors;
  if (design_rows_ || panel_rows_ || block.weights || solution_.terms <= predictors) return true;
  const auto slopes = std::span(solution_.shifted).subspan(1, predictors);
  if (std::ranges::any_of(slopes, [](DD slope) { return slope.hi == 0; })) return true;
  for (std::size_t k = 0; k < solution_.outcomes.size(); ++k) {
    const Survey survey =
        kernel().sums.survey({output + k * stride, nullptr}, nullptr, block.rows, {});
    if (!std::isfinite(survey.sum)) return true;
  }
  return false;
}

void Evaluator::mend_overflows(const Block& block, double* output, std::size_t stride) const {
  const Moments& moments = *solution_.moments;
  for (std::size_t k = 0; k < solution_.outcomes.size(); ++k) {
    const std::size_t column = moments.basis().predictors + k;
    const FarModel model{moments.basis(),
                         std::span(solution_.params).subspan(k * solution_.terms, solution_.terms),
                         moments.types.data(), moments.types[column]};
    if (!(solution_.outcomes[k].rank > 0) || solution_.outcomes[k].out_of_range != 0) continue;
    const Column observed = column < block.columns.size() ? block.columns[column] : Column{};
    double* const own = output + k * stride;
    for (std::size_t row = 0; row < block.rows; ++row) {
      if (!std::isfinite(own[row])) own[row] = far_value(model, block, row, observed);
    }
  }
}

void Evaluator::evaluate(const Block& block, double* output, std::size_t stride) {
  const Moments& moments = *solution_.moments;
  const Basis& basis = moments.basis();
  Upcoming upcoming = block.upcoming;
  const std::size_t inputs = input_moments(solution_).basis().predictors + code_columns(solution_);
  const bool has_targets = block.columns.size() > inputs;
  if (design_rows_) design_rows_->read(block);
  if (panel_rows_) panel_rows_->read(block);

  for (std::size_t c = 0; c < moments.cohorts.size(); ++c) {
    const auto& [targets, sums] = moments.cohorts[c];
    predictions_.clear();
    for (std::size_t place = 0; place < targets.size(); ++place) {
      const std::size_t column = basis.predictors + targets[place];
      const Scaling& scaling = sums.scalings[basis.predictors + place];
      predictions_.push_back({
          .coefficients = &solution_.shifted[targets[place] * solution_.terms],
          .origin = scaling.origin,
          .scale = power_of_two(scaling.exponent),
          .divisor = moments.types[column].ticks(),
          .observed = panel_rows_   ? panel_rows_->target_of(c)
                      : has_targets ? block.columns[inputs + targets[place]]
                                    : Column{},
          .output = output + targets[place] * stride,
      });
    }
    run(block, c, std::exchange(upcoming, {}));
    if (!panel_rows_) continue;
    double* const own = output + c * stride;
    // That was the residual of a target of 0, which keeps the digits of the effects.
    if (!has_targets && predictions_[0].observed.hi)
      std::transform(own, own + block.rows, own, [](double residual) { return 0 - residual; });
    panel_rows_->blank_unfitted(c, own);
  }

  if (!needs_screening(block, output, stride)) return;
  if (!design_rows_ && !panel_rows_) mend_overflows(block, output, stride);
  for (const auto row : screen_.unusable_rows(block, Missing::drop)) {
    const auto lacks = [&](Column column) { return std::isnan(column.hi[row]); };
    if (std::ranges::none_of(block.columns.first(inputs), lacks)) continue;
    for (std::size_t k = 0; k < solution_.outcomes.size(); ++k) output[k * stride + row] = missing;
  }
}

std::uint64_t predict(const Solution& solution, const Band* band, Source& source,
                      const Destination& destination, const Schedule& schedule,
                      std::atomic<std::uint64_t>* unseen) {
  check_layout(solution, source.layout());
  const std::size_t targets = solution.outcomes.size();
  if (band && band->widths.size() != targets) {
    throw std::invalid_argument("the band is not that of the fit");
  }
  std::atomic<std::uint64_t> inestimable = 0;
  const auto make_compute = [&] {
    return [band, unseen, targets, &inestimable, evaluator = std::make_shared<Evaluator>(solution)](
               const Block& block, double* output, std::size_t stride) {
      evaluator->evaluate(block, output, stride);
      if (const auto count = evaluator->count_inestimable(block)) inestimable += count;
      std::size_t most = 0;
      for (std::size_t k = 0; unseen && evaluator->panel_rows() && k < targets; ++k)
        most = std::max(most, evaluator->panel_rows()->count_unseen(k));
      if (most > 0) *unseen += most;
      if (band) evaluator->bound(block, *band, output, stride);
    };
  };
  RowSink sink(band ? 3 * targets : targets,
               products_per_prediction(solution) * (band ? solution.terms : 1), make_compute,
               destination);
  const auto form = band ? std::nullopt : LinearForm::of(solution);
  if (form)
    sink.short_cut = [&](const StoredRows& rows, double* to) { return form->predict(rows, to); };
  drive(source, sink, schedule);
  check_layout(solution, source.final_layout());
  return inestimable;
}

}  // namespace sigmafit
