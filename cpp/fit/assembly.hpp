// From the sums of a formula to those of its design's columns, for the one solver.
#pragma once

#include <functional>

#include "fit/design.hpp"

namespace sigmafit {

/// For one target. Its column comes after the design's.
class Assembly {
 public:
  /// Terms are shifted where they can be, unless `may_shift` rules it out.
  Assembly(const TermSums& sums, const Design& design, std::size_t target,
           std::vector<bool> may_shift);
  /// For terms in the coordinates that other sums gave them. It serves only their products.
  Assembly(const TermSums& sums, const Design& design, std::size_t target,
           const std::vector<WorkingTerm>& working);

  [[nodiscard]] const Sums& moments() const { return moments_; }
  [[nodiscard]] const std::vector<WorkingTerm>& working() const { return working_; }
  [[nodiscard]] const std::vector<Handover>& handovers() const { return handovers_; }
  [[nodiscard]] bool is_shifted(std::size_t term) const { return shifted_[term]; }
  /// Of each column but the constant, with the target's last.
  [[nodiscard]] const std::vector<Scaling>& scalings() const { return scalings_; }
  [[nodiscard]] const std::vector<ColumnType>& types() const { return types_; }

  /// Calls add(a, b, part) with parts of the weighted sum of the product of any two columns
  /// a <= b. Throws std::invalid_argument if the sums lack one.
  void for_each_product(const std::function<void(std::size_t, std::size_t, DD)>& add) const;
  /// The same for the products with the constant or the target.
  void for_each_margin(const std::function<void(std::size_t, std::size_t, DD)>& add) const;

  /// Those products, with the columns as predictors.
  [[nodiscard]] Sums linear_sums() const;

 private:
  Assembly(const TermSums& sums, const Design& design, std::size_t target);
  void add_target(std::size_t target);

  using Polynomial = std::map<Monomial, DD>;

  /// A term, the constant or the target, in the coordinates of the tallies and of the moments.
  struct Block {
    std::optional<std::size_t> term;
    std::size_t column;
    Polynomial tallied, plain;
  };

  void add_term(std::size_t term, bool may_shift);
  bool hand_over(std::size_t term);
  void add_block(std::optional<std::size_t> term, std::size_t column, const Polynomial& tallied);
  void add_products(const Block& a, const Block& b,
                    const std::function<void(std::size_t, std::size_t, DD)>& add) const;
  [[nodiscard]] std::optional<DD> plain_sum(const Monomial& monomial) const;
  [[nodiscard]] double roundoff_of(const Monomial& variables, bool is_shifted) const;

  const TermSums& sums_;
  const Design& design_;
  Sums moments_;
  TargetTallies no_tallies_;
  const TargetTallies& tallies_;
  std::vector<Block> blocks_;
  std::vector<bool> shifted_;
  std::vector<WorkingTerm> working_;
  std::vector<Handover> handovers_;
  std::vector<Scaling> scalings_;
  std::vector<ColumnType> types_;
};

}  // namespace sigmafit
