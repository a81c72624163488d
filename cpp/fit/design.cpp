#include "fit/design.hpp"

#include <stdexcept>

namespace sigmafit {

Design::Design(std::vector<DesignTerm> terms, std::vector<std::vector<std::uint32_t>> levels,
               bool intercept)
    : terms_(std::move(terms)), levels_(std::move(levels)), intercept_(intercept), firsts_{1} {
  for (const DesignTerm& term : terms_) {
    std::size_t width = 1;
    for (const auto [factor, omits_base] : term.factors) {
      const std::size_t count = levels_.at(factor).size();
      width = std::min(width * (count - (omits_base && count > 0 ? 1 : 0)), max_terms);
    }
    by_variables_.emplace(term.variables, firsts_.size() - 1);
    if (firsts_.emplace_back(firsts_.back() + width) > max_terms)
      throw std::invalid_argument("too many terms");
  }
  for (const auto& places : levels_) {
    if (!std::ranges::is_permutation(places, indices(places.size())))
      throw std::invalid_argument("expected an order of the levels");
  }
}

Design::Cell Design::cell_of(std::size_t term, std::size_t column) const {
  Cell cell;
  column -= firsts_[term];
  for (const auto [factor, omits_base] : terms_[term].factors) {
    const std::size_t skipped = omits_base ? 1 : 0;
    cell[factor] =
        static_cast<std::uint32_t>(column % (levels_[factor].size() - skipped) + skipped);
    column /= levels_[factor].size() - skipped;
  }
  return cell;
}

// A cell is the sum of the finer cells of a term that has all their columns. A base level is its
// margin less the other levels.
std::optional<Design::Combination> Design::express(
    const Monomial& variables, const Cell& cell,
    std::size_t end) const {  // NOLINT(misc-no-recursion)
  if (variables.empty() && cell.empty() && intercept_) return Combination{{0, 1}};
  const auto [first, last] = by_variables_.equal_range(variables);
  for (auto entry = first; entry != last && entry->second < end; ++entry) {
    const std::size_t term = entry->second;
    const auto& factors = terms_[term].factors;
    const auto is_covered = [&](CodedFactor coded) {
      const auto level = cell.find(coded.factor);
      return !coded.omits_base || (level != cell.end() && level->second > 0);
    };
    const auto shared = static_cast<std::size_t>(std::ranges::count_if(
        factors, [&](CodedFactor coded) { return cell.contains(coded.factor); }));
    if (shared != cell.size() || !std::ranges::all_of(factors, is_covered)) continue;
    if (factors.size() == shared)
      return Combination{{column_at(term, [&](auto f) { return cell.at(f); }).value_or(0), 1}};
    Combination sum;
    for (std::size_t column = firsts_[term]; column < firsts_[term + 1]; ++column) {
      if (std::ranges::includes(cell_of(term, column), cell)) sum[column] = 1;
    }
    return sum;
  }
  for (const auto& [factor, level] : cell) {
    if (level != 0) continue;
    Cell other = cell;
    other.erase(factor);
    auto sum = express(variables, other, end);
    for (other[factor] = 1; sum && other[factor] < levels_[factor].size(); ++other[factor]) {
      const auto part = express(variables, other, end);
      if (!part) {
        sum.reset();
        break;
      }
      for (const auto& [column, multiple] : *part) (*sum)[column] -= multiple;
    }
    if (sum) return sum;
  }
  return std::nullopt;
}

}  // namespace sigmafit
