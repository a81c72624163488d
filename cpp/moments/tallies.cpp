#include "moments/tallies.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "kernels/scaling.hpp"

namespace sigmafit {

TallyScalings TallyScalings::around(const Sums& sums, const TallyScalings& old,
                                    std::size_t degree) {
  TallyScalings result{sums.scalings, sums.weight_sums.weight_exponent};
  // As in `common_origin`, a higher degree needs an origin nearer to the mean.
  const auto strictness = static_cast<double>(degree <= 2 ? 4 : 16 * degree * degree);
  for (std::size_t v = 0; sums.rows > 0 && v < result.variables.size(); ++v) {
    Scaling& scaling = result.variables[v];
    const double mean = sums.mean(v);
    const auto is_near = [&](DD origin) {
      const double miss = locate(scaling, origin).hi - mean;
      return miss * miss * strictness <= sums.variance(v);
    };
    DD origin = scaled(widened(mean) - locate_zero(scaling), power_of_two(scaling.exponent));
    if (is_near({origin.hi, 0})) origin.lo = 0;
    if (!old.variables.empty() && is_near(old.variables[v].origin))
      origin = old.variables[v].origin;
    scaling.origin = clamped(origin, scaling.least, scaling.greatest);
  }
  return result;
}

void CellSums::add(std::size_t cell, const CellSums& other, std::size_t other_cell) {
  double* const to = data() + 2 * stride_ * cell;
  const double* const from = other.data() + 2 * stride_ * other_cell;
  for (std::size_t m = 0; m < stride_; ++m) {
    const DD sum = DD{to[m], to[stride_ + m]} + DD{from[m], from[stride_ + m]};
    to[m] = sum.hi;
    to[stride_ + m] = sum.lo;
  }
}

void CellSums::move(const TallyScalings& from, const TallyScalings& to) {
  if (cells() == 0) return;
  const std::size_t count = products_->size();
  std::vector<double> factors(count, from.weight_exponent - to.weight_exponent);
  for (std::size_t m = 1; m < count; ++m) {
    const auto [parent, v] = products_->terms()[m];
    factors[m] = factors[parent] + from.variables[v].exponent - to.variables[v].exponent;
  }
  const bool is_rescaled = std::ranges::any_of(factors, [](double change) { return change != 0; });
  std::ranges::transform(factors, factors.begin(), [](double size) { return power_of_two(size); });
  std::vector<std::pair<Products::Step, DD>> steps;
  for (const Products::Step step : products_->shift_steps()) {
    const DD distance = locate(to.variables[step.variable], from.variables[step.variable].origin);
    if (distance.hi != 0) steps.emplace_back(step, distance);
  }
  if (!is_rescaled && steps.empty()) return;

  std::vector<DD> sums(count);
  for (std::size_t cell = 0; cell < cells(); ++cell) {
    for (std::size_t m = 0; m < count; ++m) sums[m] = scaled(at(cell, m), factors[m]);
    for (const auto& [step, distance] : steps)
      sums[step.to] = add_product(sums[step.to], distance, sums[step.from]);
    for (std::size_t m = 0; m < count; ++m) set(cell, m, sums[m]);
  }
}

void Tally::sort(const std::vector<std::vector<std::uint32_t>>& new_levels) {
  for (std::size_t i = 0; i < levels.size() && !new_levels.empty(); ++i)
    levels[i] = new_levels[factors[i % factors.size()]][levels[i]];
  std::vector<std::uint32_t> order = indices(sums.cells());
  const std::size_t bound = levels.empty() ? 0 : std::ranges::max(levels) + std::size_t{1};
  for (std::size_t f = factors.size(); f-- > 0;) {  // a counting sort by each, from the last
    std::vector<std::uint32_t> starts(bound + 1);
    for (std::size_t i = f; i < levels.size(); i += factors.size()) ++starts[levels[i] + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (const auto cell : std::vector(order)) order[starts[levels_of(cell)[f]]++] = cell;
  }
  Tally sorted{factors, {}, CellSums(sums.products())};
  for (const auto cell : order) {
    const std::size_t count = sorted.sums.cells();
    if (count == 0 || !std::ranges::equal(levels_of(cell), sorted.levels_of(count - 1))) {
      std::ranges::copy(levels_of(cell), std::back_inserter(sorted.levels));
      sorted.sums.resize(count + 1);
    }
    sorted.sums.add(sorted.sums.cells() - 1, sums, cell);
  }
  *this = std::move(sorted);
}

Sums sums_of_target(const Moments& moments, std::size_t target) {
  for (const auto& [targets, sums] : moments.cohorts) {
    const auto found = std::ranges::find(targets, target);
    if (found == targets.end()) continue;
    const std::vector place{static_cast<std::uint32_t>(found - targets.begin())};
    return sums.select(sums.basis, indices(sums.basis->predictors), place);
  }
  throw std::out_of_range("no such target");
}

TermSums TermSums::of_targets(const std::vector<std::uint32_t>& chosen) const {
  if (chosen.empty()) throw std::invalid_argument("expected a target");
  const std::size_t variables = moments->basis().predictors;
  Moments part{{moments->types.data(), moments->types.data() + variables}, {}, moments->is_rounded};
  std::vector<TargetTallies> tallies;
  for (const auto target : chosen) {
    part.cohorts.push_back(
        {{static_cast<std::uint32_t>(part.cohorts.size())}, sums_of_target(*moments, target)});
    part.types.push_back(moments->types[variables + target]);
    if (!targets.empty()) tallies.push_back(targets[target]);
  }
  return {std::make_shared<Moments>(std::move(part)), labels, std::move(tallies)};
}

TermSums TermSums::plus(TermSums other) const {
  const auto require = [](bool is_alike) {
    if (!is_alike) throw std::invalid_argument("sums of different terms cannot be added");
  };
  require(labels.size() == other.labels.size() && targets.size() == other.targets.size());
  Moments both = *moments;
  TermSums total{std::make_shared<Moments>(std::move(both += *other.moments)), {}, targets};
  std::vector<std::vector<std::uint32_t>> own_places, other_places;
  for (std::size_t f = 0; f < labels.size(); ++f) {
    auto& all = total.labels.emplace_back();
    std::ranges::set_union(labels[f], other.labels[f], std::back_inserter(all));
    const auto place_of = [&](const std::string& label) {
      return static_cast<std::uint32_t>(std::ranges::lower_bound(all, label) - all.begin());
    };
    std::ranges::transform(labels[f], std::back_inserter(own_places.emplace_back()), place_of);
    std::ranges::transform(other.labels[f], std::back_inserter(other_places.emplace_back()),
                           place_of);
  }

  for (std::size_t k = 0; k < targets.size(); ++k) {
    auto& [scalings, tables] = total.targets[k];
    require(tables.size() == other.targets[k].tables.size());
    std::size_t degree = 0;
    for (const Tally& table : tables)
      degree = std::max(degree, table.sums.products()->monomials().back().size());
    const TallyScalings common =
        TallyScalings::around(sums_of_target(*total.moments, k), scalings, degree);
    for (std::size_t t = 0; t < tables.size(); ++t) {
      Tally& table = tables[t];
      Tally& added = other.targets[k].tables[t];
      require(table.factors == added.factors &&
              table.sums.products()->monomials() == added.sums.products()->monomials());
      table.sums.move(scalings, common);
      added.sums.move(other.targets[k].scalings, common);
      table.sort(own_places);
      added.sort(other_places);
      const std::size_t first = table.sums.cells();
      table.levels.insert(table.levels.end(), added.levels.begin(), added.levels.end());
      table.sums.resize(first + added.sums.cells());
      for (std::size_t cell = 0; cell < added.sums.cells(); ++cell)
        table.sums.add(first + cell, added.sums, cell);
      table.sort({});
    }
    scalings = common;
  }
  return total;
}

}  // namespace sigmafit
