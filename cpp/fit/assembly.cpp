#include "fit/assembly.hpp"

#include <cmath>
#include <stdexcept>
#include <utility>

#include "base/heartbeat.hpp"
#include "kernels/scaling.hpp"

namespace sigmafit {
namespace {

using Polynomial = std::map<Monomial, DD>;

/// The product of scale * (x + distance) over the variables, in which `line_of` gives those two.
template <class LineOf>
Polynomial expanded(const Monomial& variables, LineOf line_of) {
  Polynomial product{{{}, {1, 0}}};
  for (const auto v : variables) {
    const auto [scale, distance] = line_of(v);
    Polynomial next;
    for (const auto& [monomial, coefficient] : product) {
      DD& higher = next[product_of(monomial, {v})];
      higher = higher + scaled(coefficient, scale);
      if (distance.hi != 0)
        next[monomial] = add_product(next[monomial], scaled(coefficient, scale), distance);
    }
    product = std::move(next);
  }
  return product;
}

}  // namespace

Assembly::Assembly(const TermSums& sums, const Design& design, std::size_t target)
    : sums_(sums),
      design_(design),
      moments_(sums_of_target(*sums.moments, target)),
      no_tallies_{{moments_.scalings, moments_.weight_sums.weight_exponent}, {}},
      tallies_(sums.targets.empty() ? no_tallies_ : sums.targets.at(target)) {
  add_block(std::nullopt, 0, {{{}, {1, 0}}});
}

Assembly::Assembly(const TermSums& sums, const Design& design, std::size_t target,
                   std::vector<bool> may_shift)
    : Assembly(sums, design, target) {
  for (std::size_t term = 0; term < design.terms().size(); ++term) add_term(term, may_shift[term]);
  add_target(target);
}

Assembly::Assembly(const TermSums& sums, const Design& design, std::size_t target,
                   const std::vector<WorkingTerm>& working)
    : Assembly(sums, design, target) {
  for (std::size_t term = 0; term < design.terms().size(); ++term) {
    auto shift = working[term].shifts.begin();
    Polynomial product = expanded(design.terms()[term].variables, [&](std::uint32_t v) {
      const Scaling& own = tallies_.scalings.variables[v];
      const auto [origin, scale, exact] = *shift++;
      return std::pair(scale * power_of_two(own.exponent), -locate(own, origin));
    });
    if (working[term].offset.hi != 0) product[{}] = difference(product[{}], working[term].offset);
    add_block(term, design.first_column(term), product);
  }
  add_target(target);
}

void Assembly::add_target(std::size_t target) {
  const auto y = static_cast<std::uint32_t>(moments_.basis->predictors);
  scalings_.push_back(moments_.scalings[y]);
  types_.push_back(sums_.moments->types[y + target]);
  const DD distance = locate(scalings_.back(), tallies_.scalings.variables[y].origin);
  add_block(std::nullopt, design_.columns(),
            expanded({y}, [&](auto) { return std::pair(1.0, distance); }));
}

void Assembly::add_block(std::optional<std::size_t> term, std::size_t column,
                         const Polynomial& tallied) {
  Polynomial plain;
  for (const auto& [monomial, coefficient] : tallied) {
    const auto line_of = [&](std::uint32_t v) {
      return std::pair(1.0, locate(tallies_.scalings.variables[v], moments_.scalings[v].origin));
    };
    for (const auto& [part, factor] : expanded(monomial, line_of))
      plain[part] = add_product(plain[part], coefficient, factor);
  }
  blocks_.push_back({term, column, tallied, std::move(plain)});
}

void Assembly::add_term(std::size_t term, bool may_shift) {
  const Monomial& variables = design_.terms()[term].variables;
  const bool has_cells = !design_.terms()[term].factors.empty();
  if (!variables.empty() && variables.back() >= moments_.basis->predictors)
    throw std::invalid_argument("no such variable");
  // The solver shifts a lone variable itself.
  const bool is_lone = variables.size() == 1 && !has_cells;
  const bool is_shifted = may_shift && !variables.empty() && !is_lone && hand_over(term);
  shifted_.push_back(is_shifted);

  WorkingTerm& working = working_.emplace_back();
  Scaling scaling{};
  const auto line_of = [&](std::uint32_t v) {
    const Scaling& own = tallies_.scalings.variables[v];
    const DD zero = is_shifted || is_lone ? DD{} : locate_zero(own);
    const double growth = std::max(exponent_of(zero.hi), 0.0);
    scaling.exponent += own.exponent + growth;
    working.shifts.push_back(
        {is_shifted || is_lone ? own.origin : DD{}, power_of_two(-own.exponent - growth), false});
    return std::pair(power_of_two(-growth), -zero);
  };
  Polynomial product = expanded(variables, line_of);
  if (is_lone) scaling.origin = working.shifts[0].origin;
  if (!is_lone && !has_cells && std::abs(scaling.exponent) < 900 && product.size() > 1) {
    working.offset = std::exchange(product[{}], DD{});
    scaling.origin = scaled(working.offset, power_of_two(scaling.exponent));
  }
  scalings_.insert(scalings_.end(), design_.width_of(term), scaling);
  types_.insert(types_.end(), design_.width_of(term),
                {Quantity::number, roundoff_of(variables, is_shifted)});
  if (is_lone) types_.back() = sums_.moments->types[variables[0]];
  add_block(term, design_.first_column(term), product);
}

/// Rounding a variable moves a shifted product by as much as it would move an unshifted one.
double Assembly::roundoff_of(const Monomial& variables, bool is_shifted) const {
  double roundoff = 0;
  for (const auto v : variables) {
    const double square =
        moments_.values[moments_.basis->column_square(v)].hi / moments_.weight().hi;
    const double zero = locate_zero(moments_.scalings[v]).hi;
    const double growth = is_shifted && square > 0 ? std::sqrt(1 + zero * zero / square) : 1;
    roundoff = std::max(roundoff, std::min(sums_.moments->types[v].roundoff * growth, 0x1p-11));
  }
  return roundoff;
}

/// With z = u + zero for a variable u in its own unit, the binomial theorem says how much of a
/// shifted column's coefficient belongs to each divisor. False unless the model spans them all.
bool Assembly::hand_over(std::size_t term) {
  const Monomial& variables = design_.terms()[term].variables;
  const auto exponent_of_product = [&](const Monomial& product) {
    double sum = 0;
    for (const auto v : product) sum += tallies_.scalings.variables[v].exponent;
    return sum;
  };
  std::vector<Handover> found;
  for (const auto& [divisor, factor] : expanded(variables, [&](auto v) {
         return std::pair(1.0, locate_zero(tallies_.scalings.variables[v]));
       })) {
    if (divisor == variables) continue;
    for (std::size_t i = 0, from = design_.first_column(term); i < design_.width_of(term);
         ++i, ++from) {
      const auto combination = design_.express(divisor, design_.cell_of(term, from), term);
      if (!combination) return false;
      for (const auto& [to, multiple] : *combination) {
        const double unit =
            power_of_two((to == 0 ? 0 : scalings_[to - 1].exponent) - exponent_of_product(divisor));
        if (multiple != 0) found.push_back({to, from, factor * widened(multiple * unit)});
      }
    }
  }
  handovers_.insert(handovers_.end(), found.begin(), found.end());
  return true;
}

std::optional<DD> Assembly::plain_sum(const Monomial& monomial) const {
  const Basis& basis = *moments_.basis;
  const auto targets = static_cast<std::size_t>(std::ranges::count(monomial, basis.predictors));
  const std::size_t degree = monomial.size() - targets;
  if (degree > basis.degree * (2 - targets)) return std::nullopt;
  std::size_t place = 0;
  for (std::size_t i = 0; i < degree; ++i) place = basis.times(place, monomial[i]);
  return moments_
      .values[targets == 0 ? place
                           : basis.target_offset(0) + (targets == 1 ? place : basis.term_count)];
}

void Assembly::for_each_product(
    const std::function<void(std::size_t, std::size_t, DD)>& add) const {
  for (auto a = blocks_.begin(); a != blocks_.end(); ++a) {
    pulse();
    for (auto b = a; b != blocks_.end(); ++b) add_products(*a, *b, add);
  }
}

Sums Assembly::linear_sums() const {
  Sums sums(Basis::of(scalings_.size() - 1, 1), 1);
  sums.rows = moments_.rows;
  sums.dropped = moments_.dropped;
  sums.weight_sums = moments_.weight_sums;
  sums.scalings = scalings_;
  for_each_product([&](std::size_t a, std::size_t b, DD part) {
    DD& sum = sums.values[place_of_product(*sums.basis, a, b)];
    sum = sum + part;
  });
  return sums;
}

void Assembly::for_each_margin(const std::function<void(std::size_t, std::size_t, DD)>& add) const {
  for (const Block& block : blocks_) {
    add_products(blocks_.front(), block, add);
    if (block.term) add_products(block, blocks_.back(), add);
  }
}

void Assembly::add_products(const Block& a, const Block& b,
                            const std::function<void(std::size_t, std::size_t, DD)>& add) const {
  std::vector<std::uint32_t> factors;
  for (const Block* block : {&a, &b}) {
    if (!block->term) continue;
    for (const CodedFactor coded : design_.terms()[*block->term].factors)
      factors.push_back(coded.factor);
  }
  // Returns false at the first product for which `take` does.
  const auto multiply = [](const Polynomial& left, const Polynomial& right, auto take) {
    return std::ranges::all_of(left, [&](const auto& one) {
      return std::ranges::all_of(right, [&](const auto& other) {
        return take(product_of(one.first, other.first), one.second * other.second);
      });
    });
  };
  DD total{};
  const auto take_plain = [&](const Monomial& monomial, DD factor) {
    const auto sum = plain_sum(monomial);
    total = add_product(total, factor, sum.value_or(DD{}));
    return sum.has_value();
  };
  if (factors.empty() && multiply(a.plain, b.plain, take_plain))
    return add(a.column, b.column, total);

  for (const Tally& table : tallies_.tables) {
    const auto place_of = [&](std::uint32_t f) {
      return static_cast<std::size_t>(std::ranges::find(table.factors, f) - table.factors.begin());
    };
    if (!std::ranges::all_of(factors, [&](auto f) { return place_of(f) < table.factors.size(); }))
      continue;
    std::vector<std::pair<std::size_t, DD>> parts;
    const auto take_tallied = [&](const Monomial& monomial, DD factor) {
      const auto place = table.sums.products()->find(monomial);
      parts.emplace_back(place.value_or(0), factor);
      return place.has_value();
    };
    if (!multiply(a.tallied, b.tallied, take_tallied)) continue;
    for (std::size_t cell = 0; cell < table.sums.cells(); ++cell) {
      const auto level_of = [&](std::uint32_t f) {
        return design_.levels()[f].at(table.levels_of(cell)[place_of(f)]);
      };
      const auto i = a.term ? design_.column_at(*a.term, level_of) : a.column;
      const auto j = b.term ? design_.column_at(*b.term, level_of) : b.column;
      if (!i || !j) continue;
      DD sum{};
      for (const auto& [place, factor] : parts)
        sum = add_product(sum, factor, table.sums.at(cell, place));
      add(*i, *j, sum);
    }
    return;
  }
  throw std::invalid_argument("the sums lack a product of two terms");
}

}  // namespace sigmafit
