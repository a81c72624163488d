#include "fit/panel/preconditioner.hpp"

#include <cmath>

#include "base/machine.hpp"

namespace sigmafit {
namespace {

/// So few levels cannot be connected badly enough to matter.
constexpr std::size_t few_levels = 32;

}  // namespace

Preconditioner::Preconditioner(const Panel& panel, EffectSystem& system)
    : panel_(panel), system_(system), stride_(system.stride()), inverse_diagonal_(system.rest()) {
  std::size_t edges = 0;
  for (const auto& links : panel.links) {
    const bool is_eliminated = links->own_factor() == system.largest();
    if (is_eliminated) find_diagonal(*links);
    if (panel.rows[links->other_factor()].size() <= few_levels) continue;
    wanted_pairs_.push_back(links.get());
    edges += links->size() - (is_eliminated ? std::min(links->size(), links->levels()) : 0);
  }
  for (double& entry : inverse_diagonal_) entry = entry > 0x1p-900 ? 1 / entry : 0;
  if (edges <= system.work() / 16) strengthen();
}

/// A level's share of a link is left out where that is its only one, so nested levels get 0.
void Preconditioner::find_diagonal(const Links& links) {
  double* const diagonal = inverse_diagonal_.data() + system_.offset_of(links.other_factor());
  const auto starts = links.starts();
  for (std::size_t level = 0; level < links.levels(); ++level) {
    if (starts[level + 1] - starts[level] < 2) continue;
    // The weight of the others is summed, since subtracting a heavy link would leave nothing.
    const std::size_t heaviest = starts[level];
    double others = 0;
    for (std::size_t link = heaviest + 1; link < starts[level + 1]; ++link)
      others += links.weight_at(link).hi;
    const double total = others + links.weight_at(heaviest).hi;
    const double share = total > 0 ? 1 / total : 0;
    for (std::size_t link = starts[level]; link < starts[level + 1]; ++link) {
      const double weight = links.weight_at(link).hi;
      diagonal[links.at(link).level] +=
          weight * ((link == heaviest ? others : total - weight) * share);
    }
  }
}

LaplacianFactor Preconditioner::factored(const Links& links) const {
  const auto others = static_cast<std::uint32_t>(panel_.rows[links.other_factor()].size());
  const bool is_eliminated = links.own_factor() == system_.largest();
  LaplacianFactor graph(others + (is_eliminated ? 0 : links.levels()));
  std::vector<LaplacianFactor::Neighbour> neighbours;
  for (std::uint32_t level = 0; level < links.levels(); ++level) {
    if (level % 4096 == 0) pulse();
    neighbours.clear();
    for (std::size_t link = links.starts()[level]; link < links.starts()[level + 1]; ++link)
      neighbours.push_back({links.at(link).level, links.weight_at(link).hi});
    if (is_eliminated && neighbours.size() > 1) graph.add_eliminated(neighbours);
    for (std::size_t i = 0; !is_eliminated && i < neighbours.size(); ++i)
      graph.add_edge(others + level, neighbours[i].node, neighbours[i].weight);
  }
  graph.factor();
  return graph;
}

void Preconditioner::strengthen() {
  double bytes = 0;
  for (const Links* links : wanted_pairs_) {
    pairs_.push_back({links, LaplacianFactor(0)});
    bytes += 64 * static_cast<double>(links->size());
    if (links->own_factor() != system_.largest()) continue;
    const std::size_t factor = links->other_factor();
    std::fill(&inverse_diagonal_[system_.offset_of(factor)],
              inverse_diagonal_.data() + system_.offset_of(factor + 1), 0.0);
  }
  check_memory("the graph of the levels", bytes);
  const auto task = [&](std::size_t i) { pairs_[i].factor = factored(*pairs_[i].links); };
  run_tasks(pairs_.size(), [&] { return task; }, {system_.threads(), {}});
}

double Preconditioner::cost_of_factoring() const {
  constexpr std::size_t most_levels = 12'000;
  if (whole_ || system_.rest() > most_levels) return HUGE_VAL;
  const auto size = static_cast<double>(system_.rest());
  return (size + size * size * size / 100 / static_cast<double>(system_.work())) /
         static_cast<double>(stride_);
}

void Preconditioner::factor_whole() {
  constexpr std::size_t batch = 32;
  // A little more on the diagonal stands in for deciding which levels depend on others.
  constexpr double damping = 0x1p-46;
  check_memory("the matrix of the effects",
               4.0 * static_cast<double>(system_.rest() * system_.rest()));
  ActiveFactor& factor = whole_.emplace();
  LevelValues columns(system_.rest() * batch);
  for (std::size_t first = 0; first < system_.rest(); first += batch) {
    const std::size_t end = std::min(first + batch, system_.rest());
    LevelValues identity(columns.size());
    for (std::size_t k = first; k < end; ++k) identity[k * batch + k - first] = 1;
    system_.multiply_by_all_links(batch, identity.data(), columns.data());
    for (std::size_t k = first; k < end; ++k) {
      pulse();
      const double square = columns[k * batch + k - first];
      const double scale =
          whole_scales_.emplace_back(square > 0x1p-900 ? 1 / std::sqrt(square) : 0);
      std::vector<double> row(k);
      for (std::size_t i = 0; i < k; ++i)
        row[i] = columns[i * batch + k - first] * whole_scales_[i] * scale;
      const double pivot = 1 + damping - factor.forward(row);
      // A pivot that rounding has eaten would spoil all later ones.
      if (!(pivot > damping / 2)) std::ranges::fill(row, whole_scales_[k] = 0);
      factor.append(std::move(row), whole_scales_[k] > 0 ? pivot : 1);
    }
  }
}

void Preconditioner::apply(const LevelValues& input, LevelValues& output) {
  for (std::size_t m = 1; whole_ && m < panel_.sums[0].products()->size(); ++m) {
    scratch_.resize(system_.rest());
    for (std::size_t i = 0; i < system_.rest(); ++i)
      scratch_[i] = input[i * stride_ + m] * whole_scales_[i];
    whole_->solve(scratch_);
    for (std::size_t i = 0; i < system_.rest(); ++i)
      output[i * stride_ + m] = scratch_[i] * whole_scales_[i];
  }
  if (whole_) return;
  for (std::size_t place = 0; place < system_.rest(); ++place) {
    for (std::size_t i = place * stride_; i < (place + 1) * stride_; ++i)
      output[i] = input[i] * inverse_diagonal_[place];
  }
  for (const auto& [links, factor] : pairs_) {
    // Calls visit(place among the rest, place in the graph, sign) for each value.
    const auto for_each_value = [&, links = links](auto visit) {
      std::size_t next = 0;
      for (const auto f : {links->other_factor(), links->own_factor()}) {
        const double sign = next == 0 ? 1 : -1;
        for (std::size_t i = system_.offset_of(f) * stride_; i < system_.offset_of(f + 1) * stride_;
             ++i)
          visit(i, next++, sign);
      }
    };
    scratch_.resize(input.size());
    for_each_value([&](auto i, auto own, double sign) { scratch_[own] = sign * input[i]; });
    factor.solve(scratch_.data(), stride_);
    for_each_value([&](auto i, auto own, double sign) { output[i] += sign * scratch_[own]; });
  }
}

}  // namespace sigmafit
