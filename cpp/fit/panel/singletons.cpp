#include "fit/panel/singletons.hpp"

#include <cmath>
#include <numbers>
#include <unordered_map>

namespace sigmafit {
namespace {

/// The rows that each pair of levels has lost.
using LostRows = std::unordered_map<std::uint64_t, std::uint64_t>;

std::uint64_t pair_of(std::uint32_t own, std::uint32_t other) {
  return std::uint64_t{own} << 32U | other;
}

std::vector<std::uint32_t> components(const Links& links, const KeptLevels& kept,
                                      std::size_t first_factor, LostRows lost) {
  const auto& own_rows = kept.rows[links.own_factor()];
  const auto& other_rows = kept.rows[links.other_factor()];
  const bool is_first = links.own_factor() == first_factor;
  std::vector<std::uint32_t> parents = indices(own_rows.size() + other_rows.size());
  std::uint32_t* const own = parents.data() + (is_first ? 0 : other_rows.size());
  const auto others_start = static_cast<std::uint32_t>(is_first ? own_rows.size() : 0);
  const auto root_of = [&](std::uint32_t node) {
    while (parents[node] != node) node = parents[node] = parents[parents[node]];
    return node;
  };
  // A level of the larger factor is never a root, once it has a link.
  links.for_each([&](std::uint32_t level, std::size_t place) {
    const Link link = links.at(place);
    if (own_rows[level] == 0 || other_rows[link.level] == 0) return;
    if (!lost.empty()) {
      const auto found = lost.find(pair_of(level, link.level));
      if (found != lost.end() && found->second >= link.rows)
        return void(found->second -= link.rows);
    }
    const std::uint32_t root = root_of(others_start + link.level);
    if (own[level] != root) own[level] = parents[root_of(own[level])] = root;
  });
  for (std::uint32_t node = 0; node < parents.size(); ++node) parents[node] = root_of(node);
  return parents;
}

/// Takes singletons out one by one. A level's last row is what is left of its sums, and the other
/// levels of that row are what is left of the exclusive or of those of all its rows.
class Peeler {
 public:
  Peeler(const Panel& panel, KeptLevels& kept)
      : panel_(panel), kept_(kept), factors_(panel.rows.size()), width_(1 + kept.sums.size()) {
    for (const auto& rows : kept.rows) {
      partners_.emplace_back(factors_ > 1 ? rows.size() * factors_ : 0);
      taken_.emplace_back(factors_ > 1 ? rows.size() * width_ : 0);
    }
    for (const auto& links : panel.links) {
      pulse();
      const std::size_t own = links->own_factor();
      const std::size_t other = links->other_factor();
      links->for_each([&](std::uint32_t level, std::size_t place) {
        const Link link = links->at(place);
        if (link.rows % 2 == 0) return;
        partners_[own][level * factors_ + other] ^= link.level;
        partners_[other][link.level * factors_ + own] ^= level;
      });
    }
  }

  /// Returns the levels of each row that it took, if there are three factors or more.
  std::vector<std::uint32_t> run() {
    for (std::uint32_t f = 0; f < factors_; ++f) {
      for (std::uint32_t level = 0; level < kept_.rows[f].size(); ++level) {
        if (kept_.rows[f][level] == 1) due_.emplace_back(f, level);
        while (!due_.empty()) {
          const auto [factor, alone] = due_.back();
          due_.pop_back();
          if (kept_.rows[factor][alone] == 1) take(factor, alone);
        }
      }
    }
    return std::move(removed_);
  }

 private:
  void take(std::uint32_t factor, std::uint32_t alone) {
    if (++kept_.singletons % 65536 == 0) pulse();
    const CellSums& sums = panel_.sums[factor];
    row_.resize(width_);
    for (std::size_t j = 0; j < width_; ++j) {
      row_[j] = sums.at(alone, j == 0 ? 0 : sums.products()->size() - width_ + j);
      if (factors_ > 1) row_[j] = row_[j] - taken_[factor][alone * width_ + j];
    }
    add_to_totals();
    levels_.resize(factors_);
    for (std::size_t f = 0; f < factors_; ++f)
      levels_[f] = f == factor ? alone : partners_[factor][alone * factors_ + f];
    for (std::uint32_t f = 0; f < factors_; ++f) {
      const std::size_t level = levels_[f];
      std::uint32_t& rows = kept_.rows[f].at(level);
      rows -= rows > 0 ? 1 : 0;
      if (rows == 1) due_.emplace_back(f, level);
      if (rows == 0) continue;
      for (std::size_t g = 0; g < factors_; ++g) partners_[f][level * factors_ + g] ^= levels_[g];
      for (std::size_t j = 0; j < width_; ++j)
        taken_[f][level * width_ + j] = taken_[f][level * width_ + j] + row_[j];
    }
    if (factors_ > 2) removed_.insert(removed_.end(), levels_.begin(), levels_.end());
  }

  void add_to_totals() {
    if (!(row_[0].hi > 0)) return;
    kept_.weight = kept_.weight + row_[0];
    const double weight = times_power_of_two(row_[0].hi, panel_.scalings.weight_exponent);
    kept_.log_weights += weight == 1 ? 0 : std::log(weight);
    for (std::size_t k = 0; k + 1 < width_; ++k) {
      kept_.sums[k] = kept_.sums[k] + row_[1 + k];
      kept_.squares[k] = add_product(kept_.squares[k], row_[1 + k], row_[1 + k] / row_[0]);
    }
  }

  const Panel& panel_;
  KeptLevels& kept_;
  std::size_t factors_, width_;
  std::vector<std::vector<std::uint32_t>> partners_;  ///< by factor, level and other factor
  std::vector<std::vector<DD>> taken_;  ///< by factor and level: the weight and the targets
  std::vector<std::pair<std::uint32_t, std::uint32_t>> due_;
  std::vector<std::uint32_t> levels_, removed_;
  std::vector<DD> row_;
};

/// The levels, less the components of the two largest factors, less 1 for each further one.
void find_rank(const Panel& panel, KeptLevels& kept, std::span<const std::uint32_t> removed) {
  const std::size_t factors = kept.counts.size();
  const std::uint64_t levels = std::reduce(kept.counts.begin(), kept.counts.end());
  kept.rank = kept.least_rank = levels;
  if (factors == 1 || levels == 0) return;
  std::vector<std::uint32_t> order = indices(factors);
  std::ranges::sort(order, std::greater(), [&](auto f) { return std::pair(kept.counts[f], ~f); });
  const Links& links = panel.links_of(order[0], order[1]);
  const auto& own_rows = kept.rows[links.own_factor()];
  const auto& other_rows = kept.rows[links.other_factor()];
  LostRows lost;
  for (std::size_t first = 0; first < removed.size(); first += factors) {
    const std::uint32_t own = removed[first + links.own_factor()];
    const std::uint32_t other = removed[first + links.other_factor()];
    if (own_rows[own] > 0 && other_rows[other] > 0) ++lost[pair_of(own, other)];
  }
  const auto roots = components(links, kept, links.other_factor(), std::move(lost));
  std::uint64_t count = 0;
  for (std::size_t level = 0; level < other_rows.size(); ++level)
    count += other_rows[level] > 0 && roots[level] == level ? 1 : 0;
  kept.rank = levels - std::min(levels, count + factors - 2);
  kept.least_rank = kept.counts[order[0]] + kept.counts[order[1]] - count;
  for (const auto f : std::span(order).subspan(2)) {
    const auto is_grouping = [&](const auto& own) {
      const auto& rows = panel.rows[own->own_factor()];
      return own->other_factor() == f && own->size() == rows.size() - std::ranges::count(rows, 0U);
    };
    if (kept.counts[f] > 1 && std::ranges::any_of(panel.links, is_grouping))
      kept.redundant.push_back(f);
  }
}

}  // namespace

KeptLevels remove_singletons(const Panel& panel, std::size_t targets) {
  KeptLevels kept;
  kept.rows = panel.rows;
  kept.sums.resize(targets);
  kept.squares.resize(targets);
  const auto has_singleton = [](const auto& rows) { return std::ranges::count(rows, 1U) > 0; };
  std::vector<std::uint32_t> removed;
  if (std::ranges::any_of(kept.rows, has_singleton)) removed = Peeler(panel, kept).run();
  for (const auto& rows : kept.rows)
    kept.counts.push_back(rows.size() - std::ranges::count(rows, 0U));
  find_rank(panel, kept, removed);
  return kept;
}

std::vector<std::uint32_t> components_of(const Panel& panel, const KeptLevels& kept, std::size_t f,
                                         std::size_t g) {
  return components(panel.links_of(f, g), kept, f, {});
}

}  // namespace sigmafit
