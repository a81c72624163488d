#include "moments/panel/sums.hpp"

#include <stdexcept>

#include "kernels/scaling.hpp"

namespace sigmafit {
namespace {

std::shared_ptr<const Products> linear_products(std::size_t columns) {
  std::vector<Monomial> monomials;
  monomials.reserve(columns);
  for (const auto column : indices(columns)) monomials.push_back({column});
  return std::make_shared<const Products>(std::move(monomials));
}

/// A move visits every level, so these bounds are wide. They cost 3 of 106 bits.
bool will_do(const TallyScalings& own, const Sums& sums) {
  constexpr double most_deviations = 8;
  constexpr double most_exponent = 40;
  const auto is_near = [&](std::size_t v) {
    const double miss = locate(sums.scalings[v], own.variables[v].origin).hi - sums.mean(v);
    return miss * miss <= most_deviations * most_deviations * std::max(sums.variance(v), 0.0) &&
           std::abs(own.variables[v].exponent - sums.scalings[v].exponent) <= most_exponent;
  };
  return std::abs(own.weight_exponent - sums.weight_sums.weight_exponent) <= most_exponent &&
         std::ranges::all_of(indices(own.variables.size()), is_near);
}

/// With one more predictor, which is 0 in every row.
Sums with_zeros(const Sums& sums) {
  const std::size_t terms = sums.basis->term_count;
  Sums wider(Basis::of(terms, 1), sums.targets());
  wider.rows = sums.rows;
  wider.dropped = sums.dropped;
  wider.weight_sums = sums.weight_sums;
  wider.scalings = sums.scalings;
  wider.scalings.insert(wider.scalings.begin() + std::ptrdiff_t(terms - 1), Scaling{});
  for (std::size_t a = 0; a < terms; ++a) {
    std::copy_n(&sums.values[linear_place(terms, a, a)], terms - a,
                &wider.values[linear_place(terms + 1, a, a)]);
  }
  for (std::size_t k = 0; k < sums.targets(); ++k) {
    const DD* const cross = &sums.values[sums.basis->target_offset(k)];
    std::copy_n(cross, terms, &wider.values[wider.basis->target_offset(k)]);
    wider.values[wider.basis->target_offset(k) + terms + 1] = cross[terms];
  }
  return wider;
}

std::uint32_t saturated_sum(std::uint32_t a, std::uint32_t b) {
  return a + std::min(b, UINT32_MAX - a);
}

}  // namespace

Panel::Panel(std::size_t factors, std::size_t columns)
    : scalings{std::vector<Scaling>(columns)},
      sums(factors, CellSums(linear_products(columns))),
      rows(factors) {}

Panel Panel::select(std::span<const std::uint32_t> columns) const {
  if (std::ranges::equal(columns, indices(scalings.variables.size()))) return *this;
  Panel part(sums.size(), columns.size());
  part.scalings.weight_exponent = scalings.weight_exponent;
  part.rows = rows;
  part.links = links;
  for (std::size_t j = 0; j < columns.size(); ++j)
    part.scalings.variables[j] = columns[j] == zeros ? Scaling{} : scalings.variables[columns[j]];
  for (std::size_t f = 0; f < sums.size(); ++f) {
    part.sums[f].resize(sums[f].cells());
    for (std::size_t level = 0; level < rows[f].size(); ++level) {
      part.sums[f].set(level, 0, sums[f].at(level, 0));
      for (std::size_t j = 0; j < columns.size(); ++j) {
        if (columns[j] != zeros) part.sums[f].set(level, 1 + j, sums[f].at(level, 1 + columns[j]));
      }
    }
  }
  return part;
}

void Panel::follow(const Sums& moments) {
  if (moments.rows == 0 || will_do(scalings, moments)) return;
  const TallyScalings nearer = TallyScalings::around(moments, scalings, 1);
  for (CellSums& own : sums) own.move(scalings, nearer);
  scalings = nearer;
}

void Panel::grow_to(std::span<const std::size_t> sizes) {
  for (std::size_t f = 0; f < sums.size(); ++f) {
    sums[f].resize(sizes[f]);
    rows[f].resize(sizes[f]);
  }
}

void Panel::relink(const PendingRows* pending, const Panel* other,
                   const std::vector<std::vector<std::uint32_t>>* places, std::size_t threads) {
  std::vector<std::size_t> sizes;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> pairs;
  for (std::uint32_t g = 0; g < rows.size(); ++g) {
    sizes.push_back(rows[g].size());
    for (std::uint32_t f = 0; f < g; ++f) pairs.emplace_back(f, g);
  }
  links.resize(pairs.size());
  std::size_t work = pending && !pairs.empty() ? pending->levels[0].size() : 0;
  for (const auto& own : links) work += own ? own->size() : 0;
  const auto task = [&](std::size_t i) {
    std::vector<Links::Earlier> earlier;
    if (links[i]) earlier.push_back({links[i].get()});
    if (other) earlier.push_back({other->links[i].get(), places});
    links[i] = std::make_shared<Links>(pairs[i].first, pairs[i].second, sizes,
                                       scalings.weight_exponent, earlier, pending);
  };
  run_tasks(pairs.size(), [&] { return task; }, {work < 20'000 ? 1 : threads, {}});
}

Panel panel_for(const std::vector<std::uint32_t>& targets, const Moments& moments,
                std::span<const Panel> panels) {
  const std::size_t predictors = moments.basis().predictors;
  for (std::size_t c = 0; c < panels.size(); ++c) {
    const auto& own = moments.cohorts[c].targets;
    if (!std::ranges::includes(own, targets)) continue;
    std::vector<std::uint32_t> columns = indices(predictors);
    for (const auto target : targets)
      columns.push_back(predictors + (std::ranges::lower_bound(own, target) - own.begin()));
    return panels[c].select(columns);
  }
  throw std::invalid_argument("no cohort has these targets");
}

std::size_t PanelSums::code_columns() const {
  std::size_t count = 0;
  for (const auto& factor : factors) count += factor->columns.size();
  return count;
}

std::vector<std::size_t> PanelSums::sizes() const {
  std::vector<std::size_t> counts(factors.size());
  std::ranges::transform(factors, counts.begin(), [](const auto& it) { return it->size(); });
  return counts;
}

PanelSums PanelSums::select(const std::vector<std::uint32_t>& predictors,
                            const std::vector<std::uint32_t>& targets) const {
  const auto width = static_cast<std::uint32_t>(moments->basis().predictors);
  std::vector<std::uint32_t> padded;
  Moments part;
  for (const auto v : predictors) {
    if (v >= width && v != Panel::zeros) throw std::invalid_argument("no such predictor");
    padded.push_back(std::min(v, width));
    part.types.push_back(v < width ? moments->types[v] : ColumnType{Quantity::number, 0});
  }
  for (const auto target : targets) part.types.push_back(moments->types.at(width + target));
  const auto basis = Basis::of(predictors.size(), 1);
  PanelSums result{{}, factors, {}};
  for (std::size_t c = 0; c < panels.size(); ++c) {
    const auto& [own, sums] = moments->cohorts[c];
    std::vector<std::uint32_t> members;
    std::vector<std::uint32_t> places;
    std::vector<std::uint32_t> columns = predictors;
    for (std::uint32_t k = 0; k < targets.size(); ++k) {
      const auto found = std::ranges::find(own, targets[k]);
      if (found == own.end()) continue;
      members.push_back(k);
      columns.push_back(width + places.emplace_back(found - own.begin()));
    }
    if (members.empty()) continue;
    part.cohorts.push_back({members, with_zeros(sums).select(basis, padded, places)});
    result.panels.push_back(panels[c].select(columns));
  }
  if (part.cohorts.empty()) throw std::invalid_argument("expected a target");
  result.moments = std::make_shared<Moments>(std::move(part));
  return result;
}

PanelSums PanelSums::plus(const PanelSums& other, const Schedule& schedule) const {
  if (factors.size() != other.factors.size())
    throw std::invalid_argument("sums of different factors cannot be added");
  const Pacer pacer(schedule.heartbeat);
  Moments both = *moments;
  PanelSums total{std::make_shared<Moments>(std::move(both += *other.moments)), {}, {}};
  std::vector<std::vector<std::uint32_t>> places(factors.size());
  for (std::size_t f = 0; f < factors.size(); ++f) {
    total.factors.push_back(
        std::make_shared<AbsorbedFactor>(factors[f]->joined(*other.factors[f], places[f])));
  }
  for (const auto& [targets, sums] : total.moments->cohorts) {
    Panel& panel = total.panels.emplace_back(panel_for(targets, *moments, panels));
    Panel added = panel_for(targets, *other.moments, other.panels);
    panel.follow(sums);
    panel.grow_to(total.sizes());
    for (std::size_t f = 0; f < factors.size(); ++f) {
      pulse();
      added.sums[f].move(added.scalings, panel.scalings);
      for (std::size_t level = 0; level < places[f].size(); ++level) {
        if (added.rows[f][level] == 0) continue;
        const std::uint32_t place = places[f][level];
        panel.sums[f].add(place, added.sums[f], level);
        panel.rows[f][place] = saturated_sum(panel.rows[f][place], added.rows[f][level]);
      }
    }
    panel.relink(nullptr, &added, &places, schedule.threads);
  }
  return total;
}

}  // namespace sigmafit
