#include "fit/panel/solution.hpp"

#include <cmath>
#include <stdexcept>

#include "kernels/scaling.hpp"

namespace sigmafit {
namespace {

/// Multiples of the lanes: the constant, the predictors, and one target.
using Combination = std::vector<DD>;

/// One column of a regression: a lane, or its first-stage fit in that lane's scaling.
struct Regressor {
  std::size_t lane;
  Combination fitted{};  ///< empty for the lane itself
};

/// Solves the stages of one target.
class TwoStageSolver {
 public:
  TwoStageSolver(const Within& within, std::size_t place, Roles roles, const Model& model)
      : within_(within),
        roles_(roles),
        model_(model),
        predictors_(within.sums.basis->predictors),
        target_(1 + predictors_),
        place_(place),
        sums_(within.sums.select(within.sums.basis, indices(predictors_),
                                 std::vector{static_cast<std::uint32_t>(place)})) {}

  /// A solution of one cohort, which is all that its moments hold.
  [[nodiscard]] Solution regress(const std::vector<Regressor>& terms, std::size_t target) const {
    Sums sums(Basis::of(terms.size(), 1), 1);
    sums.dropped = sums_.dropped;
    sums.weight_sums = sums_.weight_sums;
    std::vector<Regressor> all{{0}};
    all.insert(all.end(), terms.begin(), terms.end());
    all.push_back({target});
    std::vector<ColumnType> types;
    for (std::size_t b = 0; b < all.size(); ++b) {
      const Combination products = products_with(all[b]);
      for (std::size_t a = 0; a <= b; ++a) {
        sums.values[place_of_product(*sums.basis, a, b)] =
            all[a].fitted.empty() ? products[all[a].lane] : dot(all[a].fitted, products);
      }
      if (b == 0) continue;
      sums.scalings[b - 1] = sums_.scalings[all[b].lane - 1];
      types.push_back(within_.types[column_of(all[b].lane)]);
    }
    // The solver counts the constant in place of the effects.
    const std::uint64_t absorbed = std::min(within_.kept.least_rank, sums_.rows);
    sums.rows = sums_.rows - absorbed + (absorbed > 0 ? 1 : 0);
    Solution solution = solve_sums(sums, types, model_, {}, Detail::covariance);
    sums.rows = sums_.rows;
    solution.moments = std::make_shared<Moments>(Moments{types, {{{0}, std::move(sums)}}});
    return solution;
  }

  [[nodiscard]] static std::vector<Regressor> lanes(std::size_t first, std::size_t end) {
    std::vector<Regressor> terms;
    for (std::size_t v = first; v < end; ++v) terms.push_back({1 + v});
    return terms;
  }

  [[nodiscard]] Solution first_stage(std::size_t endogenous) const {
    return regress(lanes(roles_.endogenous, predictors_), 1 + endogenous);
  }

  [[nodiscard]] Solution second_stage(std::span<const Solution> first_stages,
                                      Identification& found) const {
    const std::size_t count = roles_.endogenous;
    std::vector<Regressor> terms = lanes(0, predictors_ - roles_.instruments);
    if (count == 0 || sums_.rows == 0) return regress(terms, target_);
    const Solution plain = regress(terms, target_);
    std::vector<Combination> added;
    std::vector<Combination> left;
    double exogenous = 0;
    for (std::size_t e = 0; e < count; ++e) {
      const Solution without = regress(lanes(count, terms.size()), 1 + e);
      exogenous = without.outcomes[0].rank;
      terms[e].fitted = fitted_by(first_stages[e], count);
      added.push_back(less(terms[e].fitted, fitted_by(without, count)));
      left.push_back(less(unit(1 + e), terms[e].fitted));
    }
    Solution solution = regress(terms, target_);
    const auto beyond = [&](const Solution& it) {
      return static_cast<std::size_t>(std::max(it.outcomes[0].rank - exogenous, 0.0));
    };
    found = {beyond(plain), beyond(first_stages[0]), beyond(solution), 0, gram_of(added),
             gram_of(left)};

    // The residuals are those of the terms themselves.
    const Combination residual = less(unit(target_), fitted_by(solution, 0));
    const Combination products = products_with({0, residual});
    const double squares = std::max(dot(residual, products).hi, 0.0);
    const Solution reduced = regress(lanes(count, predictors_), target_);
    const Combination instrumented = less(fitted_by(reduced, count), combined(solution, terms));
    const bool is_perfect =
        squares <= 0x1p-95 * size_of(residual, [&](std::size_t lane) {
                     return sums_.values[place_of_product(*sums_.basis, lane, lane)].hi;
                   });
    found.sargan = is_perfect
                       ? std::nan("")
                       : static_cast<double>(sums_.rows) * gram_of({instrumented})[0] / squares;
    solution.outcomes[0].residual = is_perfect ? 0 : squares * squared_unit(solution);
    return solution;
  }

  /// Turns the outcome within the levels into that of the whole model.
  void complete(Solution& solution, std::size_t first_term, PanelFit::Target& target) const {
    Outcome<double>& outcome = solution.outcomes[0];
    target.within_total = outcome.total;
    target.slope_rank = outcome.rank - outcome.centred;
    target.slope_squares = outcome.regression;
    const bool has_effects = !within_.effects.empty();
    const bool is_first_stage = target.column < predictors_;
    if (has_effects) {
      const Combination residual =
          less(unit(is_first_stage ? 1 + target.column : target_), fitted_by(solution, first_term));
      const double noise = size_of(
          residual, [&](auto lane) { return lane == 0 ? 0 : within_.noise[column_of(lane)]; });
      if (outcome.residual <= noise * squared_unit(solution)) outcome.residual = 0;
      if (!is_first_stage) outcome.total = within_.totals[place_] * squared_unit(solution);
      outcome.rank = std::min(outcome.rank - 1 + static_cast<double>(within_.kept.rank),
                              static_cast<double>(sums_.rows));
      std::ranges::fill(solution.probes, 0.0);
    }
    if (has_effects || roles_.endogenous > 0) outcome.regression = outcome.total - outcome.residual;
  }

 private:
  [[nodiscard]] std::size_t column_of(std::size_t lane) const {
    return lane - 1 + (lane == target_ ? place_ : 0);
  }

  /// From the unit of the target's scaling to that of its outcome, squared.
  [[nodiscard]] static double squared_unit(const Solution& solution) {
    return solution.moments->types.back().is_time() ? 1 / (second_mantissa * second_mantissa) : 1;
  }

  [[nodiscard]] Combination unit(std::size_t lane) const {
    Combination only(1 + target_);
    only[lane] = {1, 0};
    return only;
  }

  [[nodiscard]] static Combination less(Combination a, const Combination& b) {
    std::ranges::transform(a, b, a.begin(), [](DD x, DD y) { return x - y; });
    return a;
  }

  [[nodiscard]] static DD dot(const Combination& a, const Combination& b) {
    return kernel().solve.dot(a.data(), b.data(), a.size());
  }

  /// For a solution whose terms are the predictors from `first` on.
  [[nodiscard]] Combination fitted_by(const Solution& solution, std::size_t first) const {
    return combined(solution, lanes(first, first + solution.terms - 1));
  }

  [[nodiscard]] Combination combined(const Solution& solution,
                                     const std::vector<Regressor>& terms) const {
    Combination sum(1 + target_);
    sum[0] = solution.shifted[0];
    for (std::size_t t = 0; t < terms.size(); ++t) {
      const auto& [lane, fitted] = terms[t];
      const DD coefficient = solution.shifted[1 + t];
      if (fitted.empty()) sum[lane] = sum[lane] + coefficient;
      kernel().solve.add_multiple(sum.data(), fitted.data(), coefficient, fitted.size());
    }
    return sum;
  }

  /// With each lane.
  [[nodiscard]] Combination products_with(const Regressor& column) const {
    Combination products(1 + target_);
    for (std::size_t a = 0; a <= target_; ++a) {
      const auto entry = [&](std::size_t b) {
        return sums_.values[place_of_product(*sums_.basis, std::min(a, b), std::max(a, b))];
      };
      if (column.fitted.empty()) products[a] = entry(column.lane);
      for (std::size_t b = 0; b < column.fitted.size(); ++b)
        products[a] = add_product(products[a], column.fitted[b], entry(b));
    }
    return products;
  }

  [[nodiscard]] std::vector<double> gram_of(const std::vector<Combination>& columns) const {
    std::vector<double> gram;
    for (const Combination& a : columns) {
      const Combination products = products_with({0, a});
      for (const Combination& b : columns) gram.push_back(dot(b, products).hi);
    }
    return gram;
  }

  /// What a combination's squares would be if nothing cancelled.
  template <class SquareOf>
  [[nodiscard]] static double size_of(const Combination& combination, SquareOf square_of) {
    double size = 0;
    for (std::size_t lane = 0; lane < combination.size(); ++lane)
      size += std::abs(combination[lane].hi) * std::sqrt(std::max(square_of(lane), 0.0));
    return size * size;
  }

  const Within& within_;
  Roles roles_;
  Model model_;
  std::size_t predictors_, target_, place_;
  Sums sums_;
};

/// With the types that the columns came with.
Solution joined_with(std::vector<Solution> parts, PanelFit fit, const Model& model) {
  const Moments& raw = *fit.sums->moments;
  Moments moments;
  const ColumnType* const first = raw.types.data() + fit.first_term;
  moments.types.assign(first, first + parts[0].terms - 1);
  for (std::uint32_t k = 0; k < parts.size(); ++k) {
    const PanelFit::Target& target = fit.targets[k];
    const std::size_t predictors = raw.basis().predictors;
    moments.types.push_back(
        raw.types[target.column < predictors ? target.column : predictors + target.source]);
    moments.cohorts.push_back({{k}, parts[k].moments->cohorts[0].sums});
  }
  Solution all = joined(std::move(parts), model);
  all.model.intercept = model.intercept && fit.sums->factors.empty();
  all.moments = std::make_shared<Moments>(std::move(moments));
  all.is_final = true;
  all.panel = std::make_shared<PanelFit>(std::move(fit));
  return all;
}

}  // namespace

Solution solve_panel(const std::shared_ptr<const PanelSums>& sums, Roles roles, Model model,
                     const Schedule& schedule, std::atomic<std::uint64_t>& percent) {
  const Moments& moments = *sums->moments;
  const std::size_t predictors = moments.basis().predictors;
  if (roles.endogenous + roles.instruments > predictors ||
      (roles.endogenous > 0 && model.ridge > 0))
    throw std::invalid_argument("the columns cannot have these roles");
  if (!moments.has_rows()) throw NoRows(moments.cohorts[0].sums.dropped);
  const Pacer pacer(schedule.heartbeat);
  model = {1, model.intercept || !sums->factors.empty(), model.ridge};

  PanelFit fit{sums, 0, std::vector<PanelFit::Target>(moments.targets()), roles.endogenous, {}};
  for (std::size_t c = 0; c < moments.cohorts.size(); ++c) {
    const auto within = std::make_shared<const Within>(absorb(*sums, c, schedule, percent));
    std::size_t column = predictors;
    for (const auto k : moments.cohorts[c].targets) fit.targets[k] = {within, c, k, column++};
  }
  PanelFit first_fit{sums, roles.endogenous, {}, 0, {}};
  std::vector<Solution> first_stages;
  std::vector<Solution> parts;
  for (PanelFit::Target& target : fit.targets) {
    const TwoStageSolver stages(*target.within, target.column - predictors, roles, model);
    for (std::size_t e = 0; e < roles.endogenous; ++e) {
      first_stages.push_back(stages.first_stage(e));
      first_fit.targets.push_back({target.within, target.cohort, target.source, e});
    }
    const auto own = std::span(first_stages).last(roles.endogenous);
    stages.complete(parts.emplace_back(stages.second_stage(own, target.identification)), 0, target);
    for (std::size_t e = 0; e < own.size(); ++e)
      stages.complete(own[e], own.size(), std::span(first_fit.targets).last(own.size())[e]);
  }
  if (roles.endogenous > 0) {
    fit.first_stage = std::make_shared<Solution>(
        joined_with(std::move(first_stages), std::move(first_fit), model));
  }
  return joined_with(std::move(parts), std::move(fit), model);
}

std::vector<double> effects_of(const Solution& solution, std::size_t target, std::size_t factor) {
  const PanelFit& fit = *solution.panel;
  const PanelFit::Target& own = fit.targets.at(target);
  const Within& within = *own.within;
  std::vector<double> values(fit.sums->factors.at(factor)->size(), std::nan(""));
  if (within.effects.empty()) return values;
  const std::vector<Scaling>& scalings = within.sums.scalings;
  // The target less the terms, in the unit of its scaling.
  std::vector<std::pair<std::size_t, DD>> multiples{{own.column, {1, 0}}};
  for (std::size_t t = 1; t < solution.terms; ++t)
    multiples.emplace_back(fit.first_term + t - 1, -solution.shifted[target * solution.terms + t]);
  DD constant{};
  for (auto& [column, multiple] : multiples) {
    if (factor == 0) constant = add_product(constant, -multiple, locate_zero(scalings[column]));
    multiple = scaled(multiple, within.units[column] * power_of_two(-scalings[column].exponent));
  }
  const double divisor = within.types[own.column].ticks();
  for (std::size_t level = 0; level < values.size(); ++level) {
    if (within.kept.rows[factor][level] == 0) continue;
    DD sum = constant;
    for (const auto& [column, multiple] : multiples)
      sum = add_product(sum, multiple, within.effects[factor].at(level, 1 + column));
    values[level] = times_power_of_two(sum.hi / divisor, scalings[own.column].exponent);
  }
  return values;
}

}  // namespace sigmafit
