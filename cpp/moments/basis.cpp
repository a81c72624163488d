#include "moments/basis.hpp"

#include <algorithm>
#include <limits>
#include <stdexcept>

namespace sigmafit {

std::size_t Basis::count(std::size_t predictors, std::size_t degree) {
  std::size_t count = 1;  // C(predictors + d, d)
  for (std::size_t d = 1; d <= degree; ++d) {
    if (__builtin_mul_overflow(count, predictors + d, &count)) {
      return std::numeric_limits<std::size_t>::max();
    }
    count /= d;
  }
  return count;
}

std::shared_ptr<const Basis> Basis::of(std::size_t predictors, std::size_t degree) {
  // Repeated small fits would otherwise spend most of their time here.
  constexpr std::size_t largest_kept = 20000;
  thread_local std::shared_ptr<const Basis> kept;
  if (kept && kept->predictors == predictors && kept->degree == degree) return kept;
  if (degree == 0 || degree > max_degree || count(predictors, degree) > max_terms) {
    throw std::invalid_argument("the degree or the number of terms is out of range");
  }
  std::shared_ptr<const Basis> basis(new Basis(predictors, degree));
  if (basis->sum_count <= largest_kept) kept = basis;
  return basis;
}

Basis::Basis(std::size_t predictor_count, std::size_t highest_degree)
    : Monomials{}, below_degree_{0}, terms_{Term{0, 0}} {
  predictors = predictor_count;
  degree = highest_degree;
  for (std::size_t d = 0; d <= 2 * degree; ++d) below_degree_.push_back(count(predictors, d));
  multiplicands = below_degree_[2 * degree];

  // A monomial's children are its products with its last predictor and each later one.
  std::vector<Term> monomials = terms_;
  std::vector<std::uint32_t> first_child;
  for (std::uint32_t parent = 0, child = 1; parent < multiplicands; ++parent) {
    first_child.push_back(child);
    for (auto v = monomials[parent].predictor; v < predictors; ++v, ++child) {
      if (child < multiplicands) monomials.push_back({parent, v});
    }
  }
  terms_ = monomials;
  terms_.resize(below_degree_[degree + 1]);

  // A monomial is its first half times its second, and the second halves that can follow a
  // given first half are the last terms of their degree.
  for (std::size_t d = 0; d <= 2 * degree; ++d) {
    const std::size_t head = d / 2;
    const std::size_t tail = d - head;
    for (std::size_t left = below_degree_[head]; left < below_degree_[head + 1]; ++left) {
      const std::size_t later = predictors - terms_[left].predictor;
      const std::size_t count = later == 0 ? (tail == 0 ? 1 : 0) : Basis::count(later - 1, tail);
      ProductRange run{static_cast<std::uint32_t>(left),
                       static_cast<std::uint32_t>(below_degree_[tail + 1] - count),
                       static_cast<std::uint32_t>(count)};
      // This way round, a lone product shares its left factor with the next.
      if (count == 1) std::swap(run.left, run.right);
      ranges_.push_back(run);
    }
  }

  term_count = terms_.size();
  sum_count = below_degree_.back();
  range_count = ranges_.size();
  below_degree = below_degree_.data();
  terms = terms_.data();
  ranges = ranges_.data();
  if (is_tiled(*this)) return;

  times_.resize(predictors * multiplicands);
  powers_.resize(predictors * multiplicands);
  for (std::uint32_t v = 0; v < predictors; ++v) {
    std::uint32_t* const times = &times_[v * multiplicands];
    std::uint8_t* const powers = &powers_[v * multiplicands];
    const auto child = [&](std::size_t parent, std::uint32_t predictor) {
      return first_child[parent] + (predictor - monomials[parent].predictor);
    };
    times[0] = child(0, v);
    for (std::size_t m = 1; m < multiplicands; ++m) {
      const auto [parent, last] = monomials[m];
      times[m] = v >= last ? child(m, v) : child(times[parent], last);
      powers[m] = static_cast<std::uint8_t>(powers[parent] + (v == last ? 1 : 0));
    }
  }
  times_table = times_.data();
  power_table = powers_.data();
}

}  // namespace sigmafit
