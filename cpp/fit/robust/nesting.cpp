#include "fit/robust/nesting.hpp"

#include <cmath>

namespace sigmafit {

Nesting::Nesting(const PanelSums& sums, std::span<const std::optional<std::size_t>> same_as)
    : levels_(same_as.size()) {
  for (std::size_t first = 0; const auto& factor : sums.factors) {
    const std::size_t end = first + factor->columns.size();
    known_.push_back(
        std::ranges::any_of(same_as, [&](auto it) { return it >= first && it < end; }));
    first = end;
  }
  for (std::size_t key = 0; key < same_as.size(); ++key) {
    for (std::size_t f = 0; f < known_.size(); ++f) {
      if (!known_[f]) candidates_.emplace_back(f, key, sums.factors[f]->size());
    }
  }
}

Nesting::Checker::Checker(Nesting& nesting) : nesting_(nesting) {
  for (Levels& levels : nesting.levels_) coders_.emplace_back(levels, NewLevels::add);
}

void Nesting::Checker::check(const Block& block, const PanelRows& rows, const double* marks) {
  std::uint64_t* const words = words_.reserve(block.rows);
  std::size_t coded = coders_.size();
  for (Candidate& candidate : nesting_.candidates_) {
    if (candidate.is_refuted) continue;
    if (std::exchange(coded, candidate.key) != candidate.key)
      coders_[coded].code(block.keys[coded], block.rows, words);
    const std::uint32_t* const levels = rows.levels_of(candidate.factor);
    for (std::size_t i = 0; i < block.rows; ++i) {
      if (std::isnan(marks[i])) continue;
      const std::uint64_t own = words[i] ^ key_word::missing;
      std::atomic<std::uint64_t>& cluster = candidate.clusters[levels[i]];
      std::uint64_t first = cluster.load(std::memory_order_relaxed);
      if (first == own || (first == 0 && cluster.compare_exchange_strong(first, own)) ||
          first == own)
        continue;
      candidate.is_refuted = true;
      break;
    }
  }
}

std::vector<bool> Nesting::take() const {
  std::vector<bool> nested = known_;
  for (const Candidate& candidate : candidates_) {
    if (!candidate.is_refuted) nested[candidate.factor] = true;
  }
  return nested;
}

}  // namespace sigmafit
