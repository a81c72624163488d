// Any set of monomials that holds the divisors of each.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "kernels/monomials.hpp"

namespace sigmafit {

/// Its variables in rising order, with repeats.
using Monomial = std::vector<std::uint32_t>;

Monomial product_of(const Monomial& a, const Monomial& b);

/// The sums of such a set can be moved to other origins.
class Products {
 public:
  static constexpr std::size_t limit = 200'000;

  /// These, all their divisors and the constant. Throws std::length_error past the limit.
  explicit Products(std::vector<Monomial> wanted);

  /// By degree and then lexicographically.
  [[nodiscard]] const std::vector<Monomial>& monomials() const { return monomials_; }
  [[nodiscard]] std::size_t size() const { return monomials_.size(); }
  [[nodiscard]] const Term* terms() const { return terms_.data(); }
  [[nodiscard]] std::optional<std::size_t> find(const Monomial& monomial) const;

  struct Step {
    std::uint32_t to, from, variable;
  };
  /// Doing `sum[to] += d[variable] * sum[from]` for each turns sums in x into sums in x + d.
  [[nodiscard]] const std::vector<Step>& shift_steps() const { return steps_; }

 private:
  std::vector<Monomial> monomials_;
  std::vector<Term> terms_;
  std::vector<Step> steps_;
};

}  // namespace sigmafit
