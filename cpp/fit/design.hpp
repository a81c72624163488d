// The columns of a formula's model, once its levels are known.
//
// A column is a product of variables within one cell of some factors. Where the model also spans
// its divisors, it is solved for in shifted variables, as a polynomial is, and its coefficient is
// handed down to those divisors at the end. Any other keeps the variables' own zero.
#pragma once

#include <optional>

#include "moments/tallies.hpp"

namespace sigmafit {

struct CodedFactor {
  std::uint32_t factor;
  bool omits_base;  ///< the first level gets no column
};

/// Its columns run over the factors' levels, the first factor fastest.
struct DesignTerm {
  Monomial variables;
  std::vector<CodedFactor> factors;
};

/// Column 0 is the constant, also where there is no intercept.
class Design {
 public:
  /// `levels` gives for each factor its labels' places in the model's order. Throws
  /// std::invalid_argument past `max_terms`.
  Design(std::vector<DesignTerm> terms, std::vector<std::vector<std::uint32_t>> levels,
         bool intercept);

  [[nodiscard]] const std::vector<DesignTerm>& terms() const { return terms_; }
  [[nodiscard]] const std::vector<std::vector<std::uint32_t>>& levels() const { return levels_; }
  [[nodiscard]] bool has_intercept() const { return intercept_; }
  [[nodiscard]] std::size_t columns() const { return firsts_.back(); }
  [[nodiscard]] std::size_t first_column(std::size_t term) const { return firsts_[term]; }
  [[nodiscard]] std::size_t width_of(std::size_t term) const {
    return firsts_[term + 1] - firsts_[term];
  }

  /// The level of each factor, by its number, in the model's order.
  using Cell = std::map<std::uint32_t, std::uint32_t>;
  [[nodiscard]] Cell cell_of(std::size_t term, std::size_t column) const;

  /// level_of(factor) gives a level in the model's order. Nothing if the term is 0 there.
  template <class LevelOf>
  [[nodiscard]] std::optional<std::size_t> column_at(std::size_t term, LevelOf level_of) const {
    std::size_t column = firsts_[term];
    std::size_t stride = 1;
    for (const auto [factor, omits_base] : terms_[term].factors) {
      const std::size_t level = level_of(factor);
      if (level == 0 && omits_base) return std::nullopt;
      column += stride * (level - (omits_base ? 1 : 0));
      stride *= levels_[factor].size() - (omits_base ? 1 : 0);
    }
    return column;
  }

  /// Columns with their multiples.
  using Combination = std::map<std::size_t, double>;
  /// A product of variables within a cell, from the columns of the terms before `end`.
  [[nodiscard]] std::optional<Combination> express(const Monomial& variables, const Cell& cell,
                                                   std::size_t end) const;

 private:
  std::vector<DesignTerm> terms_;
  std::vector<std::vector<std::uint32_t>> levels_;
  bool intercept_;
  std::vector<std::size_t> firsts_;
  std::multimap<Monomial, std::size_t> by_variables_;
};

/// A term's product in the solver's coordinates: that of its shifts, less an offset.
struct WorkingTerm {
  std::vector<Shift> shifts;  ///< one for each of its variables
  DD offset{};
};

/// What it takes to apply a solution to rows of variables and codes.
struct DesignFit {
  std::shared_ptr<const TermSums> sums;
  Design design;
  std::size_t least_eliminated;                   ///< see `many_levels`
  std::vector<std::vector<WorkingTerm>> working;  ///< by target and term
};

}  // namespace sigmafit
