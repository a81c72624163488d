#include "moments/products.hpp"

#include <algorithm>
#include <set>
#include <stdexcept>

namespace sigmafit {
namespace {

bool comes_before(const Monomial& a, const Monomial& b) {
  return a.size() != b.size() ? a.size() < b.size() : a < b;
}

Monomial without(Monomial monomial, std::size_t place) {
  monomial.erase(monomial.begin() + static_cast<std::ptrdiff_t>(place));
  return monomial;
}

}  // namespace

Monomial product_of(const Monomial& a, const Monomial& b) {
  Monomial product(a.size() + b.size());
  std::ranges::merge(a, b, product.begin());
  return product;
}

Products::Products(std::vector<Monomial> wanted) {
  std::set<Monomial, decltype(&comes_before)> all({Monomial{}}, comes_before);
  while (!wanted.empty()) {
    const Monomial monomial = std::move(wanted.back());
    wanted.pop_back();
    if (!all.insert(monomial).second) continue;
    if (all.size() > limit) throw std::length_error("the terms need too many sums");
    for (std::size_t i = 0; i < monomial.size(); ++i) {
      if (i == 0 || monomial[i] != monomial[i - 1]) wanted.push_back(without(monomial, i));
    }
  }
  monomials_.assign(all.begin(), all.end());
  const auto place_of = [&](const Monomial& monomial) {
    return static_cast<std::uint32_t>(find(monomial).value_or(0));
  };

  // Horner's shift: pass p takes, from the highest down, each monomial with a power above p.
  std::map<std::pair<std::uint32_t, std::size_t>, std::vector<Step>> passes;
  for (auto m = static_cast<std::uint32_t>(size()); m-- > 1;) {
    const Monomial& monomial = monomials_[m];
    for (std::size_t i = 0, pass = 0; i < monomial.size(); ++i) {
      pass = i > 0 && monomial[i] == monomial[i - 1] ? pass + 1 : 0;
      passes[{monomial[i], pass}].push_back({m, place_of(without(monomial, i)), monomial[i]});
    }
  }
  for (const auto& [pass, steps] : passes) steps_.insert(steps_.end(), steps.begin(), steps.end());
  for (const Monomial& monomial : monomials_) {
    terms_.push_back(monomial.empty()
                         ? Term{}
                         : Term{place_of(without(monomial, monomial.size() - 1)), monomial.back()});
  }
}

std::optional<std::size_t> Products::find(const Monomial& monomial) const {
  const auto found = std::ranges::lower_bound(monomials_, monomial, comes_before);
  if (found == monomials_.end() || *found != monomial) return std::nullopt;
  return found - monomials_.begin();
}

}  // namespace sigmafit
