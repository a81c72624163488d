#include "fit/panel/within.hpp"

#include <cmath>

#include "kernels/scaling.hpp"

namespace sigmafit {
namespace {

/// Calls visit(a, b, place) for each sum.
template <class Visit>
void for_each_product(const Sums& sums, Visit visit) {
  const std::size_t terms = sums.basis->term_count;
  for (std::size_t a = 0; a <= sums.scalings.size(); ++a) {
    for (std::size_t b = a; b <= (a < terms ? sums.scalings.size() : a); ++b)
      visit(a, b, place_of_product(*sums.basis, a, b));
  }
}

/// About the panel's origins, in their own units.
Sums moved_to(const Sums& sums, const TallyScalings& scalings) {
  Sums moved = sums;
  std::vector<DD> distances{{}};
  for (std::size_t v = 0; v < sums.scalings.size(); ++v) {
    distances.push_back(-locate(sums.scalings[v], scalings.variables[v].origin));
    moved.scalings[v].origin = scalings.variables[v].origin;
  }
  const auto sum_of = [&](std::size_t a) {
    return sums.values[place_of_product(*sums.basis, 0, a)];
  };
  for_each_product(sums, [&](std::size_t a, std::size_t b, std::size_t place) {
    const DD whole = add_product(sum_of(a), distances[a], sums.weight());
    moved.values[place] =
        add_product(add_product(sums.values[place], distances[a], sum_of(b)), distances[b], whole);
  });
  return moved;
}

/// A column of which only noise is left becomes 0, and the solver learns the noise of any other.
void allow_for_noise(const Sums& raw, Within& within) {
  Sums& sums = within.sums;
  const Basis& basis = *sums.basis;
  const double weight = raw.weight().hi;
  std::vector<bool> is_explained{false};
  for (std::size_t v = 0; v < sums.scalings.size(); ++v) {
    const double square = raw.values[basis.column_square(v)].hi;
    const double sum = raw.values[basis.column_sum(v)].hi;
    const double left = std::max(sums.values[basis.column_square(v)].hi, 0.0);
    const double noise = within.noise[v] =
        0x1p-80 * square + (within.effects.size() > 1 ? 0x1p-70 * left : 0);
    // As in kernels/solve/aliasing.hpp.
    double& roundoff = within.types[v].roundoff;
    const double zero = locate_zero(sums.scalings[v]).hi;
    const double stored = (roundoff > 0x1p-53 ? 1.5 : 16) * roundoff * roundoff *
                          (square - 2 * zero * sum + zero * zero * weight);
    const double cap =
        roundoff > 0x1p-53 ? (square - sum * sum / weight) * coarse_noise_cap : HUGE_VAL;
    is_explained.push_back(left <= noise + (v < basis.predictors ? std::min(stored, cap) : 0));
    if (!is_explained.back())
      roundoff = std::sqrt((stored + 4 * noise) / (left + zero * zero * sums.weight().hi));
  }
  for_each_product(sums, [&](std::size_t a, std::size_t b, std::size_t place) {
    if (is_explained[a] || is_explained[b]) sums.values[place] = {};
  });
}

}  // namespace

Within absorb(const PanelSums& sums, std::size_t cohort, const Schedule& schedule,
              std::atomic<std::uint64_t>& percent) {
  const auto& [targets, own] = sums.moments->cohorts[cohort];
  const Panel& panel = sums.panels[cohort];
  const Basis& basis = *own.basis;
  Within within{own, sums.moments->types, std::vector<double>(own.scalings.size()), {}, {}, {}, {},
                {}};
  within.types.resize(basis.predictors);
  for (const auto k : targets) within.types.push_back(sums.moments->types[basis.predictors + k]);
  if (sums.factors.empty()) return within;

  const KeptLevels& kept = within.kept = remove_singletons(panel, targets.size());
  if (own.rows <= kept.singletons) {
    within.sums = Sums(own.basis, targets.size());
    within.sums.dropped = own.dropped;
    return within;
  }
  const Sums raw = moved_to(own, panel.scalings);
  // From the panel's units to those of the moments.
  const double weight_unit =
      power_of_two(panel.scalings.weight_exponent - own.weight_sums.weight_exponent);
  std::vector<double> units{1};
  std::vector<double> squares{0};
  for (std::size_t v = 0; v < own.scalings.size(); ++v) {
    const double exponent = panel.scalings.variables[v].exponent;
    within.units.push_back(power_of_two(exponent));
    const double unit = units.emplace_back(power_of_two(exponent - own.scalings[v].exponent));
    squares.push_back(raw.values[basis.column_square(v)].hi / (unit * unit * weight_unit));
  }
  Effects effects = solve_effects(panel, squares, schedule, percent);
  within.effects = std::move(effects.of_factors);

  for (std::size_t v = 0; v < raw.scalings.size(); ++v) {
    const double size = std::abs(locate_zero(raw.scalings[v]).hi) + 1;
    within.sizes.push_back(size + effects.reach[1 + v] * units[1 + v]);
  }

  within.sums = raw;
  within.sums.rows -= kept.singletons;
  within.sums.weight_sums.log_weights -= kept.log_weights;
  for_each_product(raw, [&](std::size_t a, std::size_t b, std::size_t place) {
    const DD explained = scaled(effects.explained.at(a, b), units[a] * units[b] * weight_unit);
    within.sums.values[place] = a == 0 ? DD{} : raw.values[place] - explained;
  });
  const DD weight = within.sums.values[0] = raw.weight() - scaled(kept.weight, weight_unit);
  allow_for_noise(raw, within);
  for (std::size_t k = 0, v = basis.predictors; k < targets.size(); ++k, ++v) {
    const double unit = units[1 + v];
    const DD sum = raw.values[basis.column_sum(v)] - scaled(kept.sums[k], unit * weight_unit);
    const DD square =
        raw.values[basis.column_square(v)] - scaled(kept.squares[k], unit * unit * weight_unit);
    const double total = add_product(square, -sum, sum / weight).hi;
    within.totals.push_back(total > within.noise[v] ? total : 0);
  }
  return within;
}

}  // namespace sigmafit
