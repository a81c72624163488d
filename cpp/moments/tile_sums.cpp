#include "moments/tile_sums.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/dispatch.hpp"
#include "kernels/scaling.hpp"
#include "pass/driver.hpp"

namespace sigmafit {
namespace {

/// The mean to half a standard deviation. Different runs then mostly agree on it, so that their
/// sums need not move to merge, and small whole numbers multiply without rounding.
DD round_mean(const Spread& spread) {
  if (!std::isnormal(spread.variance) || spread.variance < 0 || spread.mean.lo != 0) {
    return spread.mean;
  }
  const double step = power_of_two(exponent_of(std::sqrt(spread.variance)) - 1);
  return clamped(widened(std::round(spread.mean.hi / step) * step), spread.least, spread.greatest);
}

}  // namespace

double TileSums::weight_unit(const BlockSurvey& survey) const {
  return power_of_two(survey.weight_sums.weight_exponent - weight_sums_.weight_exponent);
}

TileSums::Drift TileSums::drift_with(const BlockSurvey& survey, std::size_t column) const {
  const Spread& spread = survey.spreads[column];
  const double weight = survey.weight * weight_unit(survey);
  const double scale = power_of_two(-scalings_[column].exponent);
  const double mean = locate(scalings_[column], spread.mean).hi;
  return {drifts_[column].sum + weight * mean,
          drifts_[column].squares + weight * (mean * mean + spread.variance * scale * scale)};
}

/// With the same origin and unit.
Scaling TileSums::scaling_with(const BlockSurvey& survey, std::size_t column) const {
  const Spread& spread = survey.spreads[column];
  Scaling scaling = scalings_[column];
  scaling.least = select(spread.least < scaling.least, spread.least, scaling.least);
  scaling.greatest = select(scaling.greatest < spread.greatest, spread.greatest, scaling.greatest);
  return scaling;
}

bool TileSums::admits(const Block& block, const BlockSurvey& survey) const {
  if (is_empty()) return true;
  if (std::abs(survey.weight_sums.weight_exponent - weight_sums_.weight_exponent) > unit_slack)
    return false;
  const double weight = weight_ + survey.weight * weight_unit(survey);
  const double limit = drift_limit(precision_);
  for (std::size_t j = 0; j < block.columns.size(); ++j) {
    const Scaling scaling = scaling_with(survey, j);
    const double needed = scaling_covering(scaling.least, scaling.greatest).exponent;
    if (std::abs(needed - scaling.exponent) > unit_slack) return false;

    const auto [sum, squares] = drift_with(survey, j);
    const double miss = sum * sum / weight;
    if (!std::isfinite(squares) || !(miss <= limit * limit * (squares - miss))) return false;
  }
  return true;
}

void TileSums::start(const Block& block, const BlockSurvey& survey) {
  const std::size_t columns = block.columns.size();
  weight_ = 0;
  weight_sums_ = {survey.weight_sums.weight_exponent, 0, 0};
  drifts_.assign(columns, {});
  shifts_.resize(columns);
  scalings_.resize(columns);
  for (std::size_t j = 0; j < columns; ++j) {
    Spread spread = survey.spreads[j];
    spread.mean = round_mean(spread);
    // Rounded products gain nothing from an exact shift, so they give up no centring for one.
    const bool keeps_mean = precision_ == Precision::rounded;
    place_scaling(spread, block.columns[j].lo != nullptr, keeps_mean, scalings_[j]);
  }
}

void TileSums::add(const Block& block, BlockSurvey& survey) {
  const bool is_first = is_empty();
  if (is_first) start(block, survey);
  const bool is_rounded = precision_ == Precision::rounded;
  for (std::size_t j = 0; j < block.columns.size(); ++j) {
    drifts_[j] = drift_with(survey, j);
    const Scaling& scaling = scalings_[j] = scaling_with(survey, j);
    const bool one_word = block.columns[j].lo == nullptr && scaling.origin.lo == 0 &&
                          (is_rounded || subtracts_exactly(survey.spreads[j], scaling.origin.hi));
    shifts_[j] = {scaling.origin, power_of_two(-scaling.exponent), one_word};
  }

  const double unit = weight_unit(survey);
  for (double& weight : std::span(survey.weights, survey.weights ? block.rows : 0)) {
    weight = is_rounded ? std::sqrt(weight * unit) : weight * unit;
  }
  rows_ += block.rows;
  weight_ += survey.weight * unit;
  weight_sums_.squared_weights += survey.weight_sums.squared_weights * unit * unit;
  weight_sums_.log_weights += survey.weight_sums.log_weights;

  job_ = {
      .predictors = basis_->predictors,
      .targets = block.columns.size() - basis_->predictors,
      .precision = precision_,
      .is_first = is_first,
      .rows = block.rows,
      .columns = block.columns.data(),
      .shifts = shifts_.data(),
      .weights = survey.weights,
      .upcoming = block.upcoming,
      .share = 0,
      .shares = workspaces_.size(),
  };
  for_each_share([&](const TileJob& job, Buffer<std::byte>& workspace) {
    kernel().sums.add_tiles(job, workspace.reserve(is_first ? kernel().sums.tile_bytes(job) : 0));
  });
}

void TileSums::for_each_share(const std::function<void(const TileJob&, Buffer<std::byte>&)>& work) {
  if (workspaces_.size() == 1) return work(job_, workspaces_[0]);
  const auto task = [&](std::size_t share) {
    TileJob job = job_;
    job.share = share;
    work(job, workspaces_[share]);
  };
  run_tasks(workspaces_.size(), [&] { return task; }, {workspaces_.size(), {}});
}

Sums TileSums::take() {
  Sums sums(basis_, job_.targets);
  sums.rows = std::exchange(rows_, 0);
  sums.weight_sums = weight_sums_;
  sums.scalings = scalings_;
  for_each_share([&](const TileJob& job, Buffer<std::byte>& workspace) {
    kernel().sums.collect_tiles(job, workspace.data(), *basis_, sums.values.data());
  });
  return sums;
}

}  // namespace sigmafit
