#include "fit/panel/rows.hpp"

#include <cmath>

#include "fit/evaluate.hpp"

namespace sigmafit {

bool suits_rounded_rows(const Solution& solution) {  // NOLINT(misc-no-recursion)
  const PanelFit& fit = *solution.panel;
  for (std::size_t k = 0; k < fit.targets.size(); ++k) {
    const PanelFit::Target& target = fit.targets[k];
    const Within& within = *target.within;
    if (within.effects.empty()) return false;
    const auto size_of = [&](const DD* multiples) {
      double size = 0;
      for (std::size_t t = 1; t < solution.terms; ++t)
        size += std::abs(multiples[t].hi) * within.sizes[fit.first_term + t - 1];
      return size;
    };
    const double bound = 0x1p16 / std::sqrt(within.sums.weight().hi);
    const double residual =
        size_of(&solution.shifted[k * solution.terms]) + within.sizes[target.column];
    if (!(residual < bound * std::sqrt(solution.outcomes[k].residual))) return false;
    for (std::size_t first = 0; first < solution.orthonormal[k].size(); first += solution.terms) {
      if (!(size_of(&solution.orthonormal[k][first]) < bound)) return false;
    }
  }
  return !fit.first_stage || suits_rounded_rows(*fit.first_stage);
}

PanelRows::PanelRows(const Solution& solution)
    : solution_(solution),
      fit_(*solution.panel),
      predictors_(fit_.sums->moments->basis().predictors),
      inputs_(predictors_ + fit_.sums->code_columns()) {}

void PanelRows::read(const Block& block) {
  block_ = block;
  current_ = nullptr;
  levels_.clear();
  levelless_.clear();
  const Column* codes = block.columns.data() + predictors_;
  std::uint32_t* levels = level_storage_.reserve(fit_.sums->factors.size() * block.rows + 1);
  for (const auto& factor : fit_.sums->factors) {
    factor->find_levels(codes, block.rows, levels);
    std::uint32_t bits = 0;
    for (std::size_t i = 0; i < block.rows; ++i) bits |= levels[i];
    for (std::uint32_t i = 0; bits == AbsorbedFactor::no_level && i < block.rows; ++i) {
      if (levels[i] != AbsorbedFactor::no_level) continue;
      levelless_.push_back(i);
      levels[i] = 0;
    }
    codes += factor->columns.size();
    levels_.push_back(std::exchange(levels, levels + block.rows));
  }
}

void PanelRows::take_effects(const PanelFit::Target& target) {
  const Within& within = *target.within;
  if (std::exchange(current_, &within) == &within) return;
  columns_.assign(block_.columns.data(), block_.columns.data() + predictors_);
  for (const auto k : fit_.sums->moments->cohorts[target.cohort].targets)
    columns_.push_back(block_.columns.size() > inputs_ ? block_.columns[inputs_ + k] : Column{});
  if (within.effects.empty()) return;
  std::vector<const double*> effects(within.effects.size());
  std::ranges::transform(within.effects, effects.begin(), [](const auto& it) { return it.data(); });
  const std::size_t stride = column_stride(block_.rows);
  double* const values = values_.reserve(2 * columns_.size() * stride);
  kernel().effects.within({block_.rows, within.effects[0].stride(), effects.size(), columns_.size(),
                           levels_.data(), effects.data(), columns_.data(), within.units.data(),
                           values, stride, is_rounded_});
  for (std::size_t j = 0; j < columns_.size(); ++j)
    columns_[j] = {values + 2 * j * stride, is_rounded_ ? nullptr : values + (2 * j + 1) * stride};
}

Block PanelRows::terms_of(std::size_t target) {
  take_effects(fit_.targets[target]);
  Block terms = block_;
  terms.columns = std::span(columns_).subspan(fit_.first_term, solution_.terms - 1);
  return terms;
}

Column PanelRows::target_of(std::size_t target) {
  take_effects(fit_.targets[target]);
  return columns_[fit_.targets[target].column];
}

Block PanelRows::instrumented_terms_of(std::size_t target) {
  Block terms = terms_of(target);
  if (!fit_.first_stage) return terms;
  const Solution& first = *fit_.first_stage;
  instrumented_.assign(terms.columns.begin(), terms.columns.end());
  terms.columns = std::span(columns_).subspan(fit_.endogenous, first.terms - 1);
  const std::size_t stride = column_stride(terms.rows);
  double* hi = fitted_.reserve(2 * fit_.endogenous * stride);
  for (std::size_t e = 0; e < fit_.endogenous; ++e, hi += 2 * stride) {
    const std::size_t own = target * fit_.endogenous + e;
    const Sums& sums = first.moments->cohorts[own].sums;
    const Scaling& scaling = sums.scalings.back();
    // Without the origin, which would round its digits away.
    const Prediction prediction{
        &first.shifted[own * first.terms], {}, power_of_two(scaling.exponent), 1, {}, hi};
    kernel().sums.predict(expansion_of(terms, sums, first.terms, shifts_), &prediction, 1, {},
                          workspace_.reserve(kernel().sums.workspace_bytes(first.terms, false, 0)));
    for (std::size_t i = 0; i < terms.rows; ++i) {
      const DD value = scaling.origin + widened(hi[i]);
      hi[i] = value.hi;
      hi[stride + i] = value.lo;
    }
    instrumented_[e] = {hi, hi + stride};
  }
  terms.columns = instrumented_;
  return terms;
}

template <class Visit>
void PanelRows::for_each_unfitted(std::size_t target, Visit visit) const {
  for (const auto row : levelless_) visit(row);
  const KeptLevels& kept = fit_.targets[target].within->kept;
  for (std::size_t f = 0; f < levels_.size(); ++f) {
    for (std::size_t i = 0; kept.counts[f] < kept.rows[f].size() && i < block_.rows; ++i) {
      if (kept.rows[f][levels_[f][i]] == 0) visit(i);
    }
  }
}

void PanelRows::blank_unfitted(std::size_t target, double* output) const {
  for_each_unfitted(target, [&](std::size_t row) { output[row] = std::nan(""); });
  if (fit_.first_term == 0 || block_.columns.size() == inputs_) return;
  const double* const observed = block_.columns[inputs_ + fit_.targets[target].source].hi;
  for (std::size_t i = 0; i < block_.rows; ++i) output[i] += 0 * observed[i];
}

std::size_t PanelRows::count_unseen(std::size_t target) const {
  std::vector<bool> is_unseen;
  for_each_unfitted(target, [&](std::size_t row) {
    is_unseen.resize(block_.rows);
    const auto lacks = [&](Column column) { return std::isnan(column.hi[row]); };
    is_unseen[row] = std::ranges::none_of(block_.columns.first(inputs_), lacks);
  });
  return std::ranges::count(is_unseen, true);
}

std::size_t PanelRows::count_unexplained(std::size_t target) {
  const Within& within = *fit_.targets[target].within;
  std::vector<bool> is_off;
  for (std::size_t v = fit_.first_term;
       !within.effects.empty() && v + 1 < fit_.first_term + solution_.terms; ++v) {
    if (within.sums.values[within.sums.basis->column_square(v)].hi != 0) continue;
    const Scaling& scaling = within.sums.scalings[v];
    if (scaling.least.hi == 0 && scaling.greatest.hi == 0) continue;  // as a base level's is made
    const Column left = terms_of(target).columns[v - fit_.first_term];
    const double slack = (0x1p-24 + 64 * within.types[v].roundoff * within.sizes[v]) *
                         power_of_two(scaling.exponent);
    is_off.resize(block_.rows);
    for (std::size_t i = 0; i < block_.rows; ++i) {
      if (std::abs(difference(DD{left.hi[i], left.lo[i]}, scaling.origin).hi) > slack)
        is_off[i] = true;
    }
  }
  if (!is_off.empty()) for_each_unfitted(target, [&](std::size_t row) { is_off[row] = false; });
  return std::ranges::count(is_off, true);
}

void PanelRows::add_variance_of_effects(std::size_t target, double* variances) const {
  const PanelFit::Target& own = fit_.targets[target];
  if (own.within->effects.size() != 1) return;
  const Panel& panel = fit_.sums->panels[own.cohort];
  const Sums& sums = own.within->sums;
  const double unit =
      power_of_two(sums.weight_sums.weight_exponent - panel.scalings.weight_exponent);
  for (std::size_t i = 0; i < block_.rows; ++i)
    variances[i] += unit / panel.sums[0].at(levels_[0][i], 0).hi - 1 / sums.weight().hi;
}

}  // namespace sigmafit
