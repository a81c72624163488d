// Which tables of sums the terms of a formula need.
//
// Two terms' products are summed per cell of all their factors. Each term's own factors make a
// grouping, so such a cell is one of a grouping, or a pair of two.
#pragma once

#include <map>
#include <set>
#include <stdexcept>

#include "moments/tally_sink.hpp"

namespace sigmafit {

using Factors = std::vector<std::uint32_t>;

/// One factor, or an earlier grouping and one more factor.
struct Grouping {
  Factors factors;
  std::size_t parent = 0;
  std::shared_ptr<Codes> pairs;
};

struct TablePlan {
  Factors factors;
  std::vector<std::size_t> groupings;  ///< none, one or two
  std::shared_ptr<const Products> products;
};

class TallyPlan {
 public:
  TallyPlan(const std::vector<TermShape>& terms, std::size_t variables, std::size_t factor_count) {
    for (std::uint32_t f = 0; f < factor_count; ++f) groupings.push_back({{f}, 0, {}});
    std::map<Factors, std::set<Monomial>> shapes{
        {{}, {{}, {static_cast<std::uint32_t>(variables)}}}};
    for (const auto& [monomial, factors] : terms) {
      const auto is_within = [](const auto& all, std::size_t bound) {
        return std::ranges::is_sorted(all) && (all.empty() || all.back() < bound);
      };
      if (!is_within(monomial, variables) || !is_within(factors, factor_count))
        throw std::invalid_argument("no such term");
      shapes[factors].insert(monomial);
    }
    std::map<Factors, std::pair<std::vector<std::size_t>, std::vector<Monomial>>> wanted;
    for (auto a = shapes.begin(); a != shapes.end(); ++a) {
      for (auto b = a; b != shapes.end(); ++b) {
        Factors both;
        std::ranges::set_union(a->first, b->first, std::back_inserter(both));
        auto& [served_by, monomials] = wanted[both];
        if (served_by.empty() && !both.empty()) {
          served_by = shapes.contains(both)
                          ? std::vector{grouping_of(both)}
                          : std::vector{grouping_of(a->first), grouping_of(b->first)};
        }
        for (const Monomial& one : a->second) {
          for (const Monomial& other : b->second) {
            // The Moments hold the rest.
            if (!both.empty() || one.size() + other.size() > 2)
              monomials.push_back(product_of(one, other));
          }
        }
      }
    }
    for (auto& [factors, needs] : wanted) {
      if (!needs.second.empty()) add_table(factors, needs.first, std::move(needs.second));
    }
  }

  std::vector<Grouping> groupings;
  std::vector<TablePlan> tables;
  std::vector<std::vector<std::size_t>> alike;  ///< tables with cells and the same products
  std::size_t degree = 0, products_per_row = 0;

 private:
  std::size_t grouping_of(const Factors& factors) {  // NOLINT(misc-no-recursion)
    const auto found = std::ranges::find(groupings, factors, &Grouping::factors);
    if (found != groupings.end()) return found - groupings.begin();
    const std::size_t parent = grouping_of({factors.begin(), factors.end() - 1});
    groupings.push_back({factors, parent, std::make_shared<Codes>()});
    return groupings.size() - 1;
  }

  void add_table(const Factors& factors, const std::vector<std::size_t>& served_by,
                 std::vector<Monomial> monomials) {
    auto products = std::make_shared<const Products>(std::move(monomials));
    degree = std::max(degree, products->monomials().back().size());
    products_per_row += 8 + 2 * products->size();
    auto set = std::ranges::find_if(alike, [&](const auto& members) {
      const TablePlan& first = tables[members[0]];
      return !first.factors.empty() && first.products->monomials() == products->monomials();
    });
    (set == alike.end() ? alike.emplace_back() : *set).push_back(tables.size());
    tables.push_back({factors, served_by, std::move(products)});
  }
};

}  // namespace sigmafit
