#include "basis.hpp"

#include <algorithm>
#include <limits>
#include <stdexcept>

namespace sigmafit {
namespace {

/// A monomial as its predictors in ascending order, with repeats.
using Factors = std::vector<std::uint32_t>;

/// Steps to the next monomial in the basis's order.
void advance(Factors& factors, std::size_t predictors) {
  const auto last = std::ranges::find(factors, predictors - 1);
  if (last == factors.begin()) {
    factors.assign(factors.size() + 1, 0);
  } else {
    std::fill(last - 1, factors.end(), *(last - 1) + 1);
  }
}

/// Finds a monomial's place by counting those of its degree that follow it.
class Ranking {
 public:
  Ranking(std::size_t predictors, std::size_t degree)
      : width_(predictors + 1), from_((degree + 1) * width_, 0) {
    std::fill_n(from_.begin(), width_, 1);
    for (std::size_t d = 1; d <= degree; ++d) {
      for (std::size_t v = predictors; v-- > 0;) {
        from_[d * width_ + v] = from(d, v + 1) + from(d - 1, v);
      }
    }
  }

  /// The number of monomials of exactly this degree in the predictors from `first` on.
  [[nodiscard]] std::size_t from(std::size_t degree, std::size_t first) const {
    return from_[degree * width_ + first];
  }

  [[nodiscard]] std::size_t followers(const Factors& factors) const {
    std::size_t count = 0;
    for (std::size_t i = 0; i < factors.size(); ++i) {
      count += from(factors.size() - i, factors[i] + 1);
    }
    return count;
  }

 private:
  std::size_t width_;
  std::vector<std::size_t> from_;
};

}  // namespace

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
  const Ranking ranking(predictors, 2 * degree);
  for (std::size_t d = 0; d <= 2 * degree; ++d)
    below_degree_.push_back(below_degree_[d] + ranking.from(d, 0));

  for (std::uint32_t parent = 0; parent < below_degree_[degree]; ++parent) {
    for (auto v = terms_[parent].predictor; v < predictors; ++v) terms_.push_back({parent, v});
  }

  // A monomial is its first half times its second, and the second halves that can follow a
  // given first half are the last terms of their degree.
  for (std::size_t d = 0; d <= 2 * degree; ++d) {
    const std::size_t head = d / 2;
    const std::size_t tail = d - head;
    for (std::size_t left = below_degree_[head]; left < below_degree_[head + 1]; ++left) {
      const std::size_t count = ranking.from(tail, terms_[left].predictor);
      Run run{static_cast<std::uint32_t>(left),
              static_cast<std::uint32_t>(below_degree_[tail + 1] - count),
              static_cast<std::uint32_t>(count)};
      // This way round, a lone product shares its left factor with the next.
      if (count == 1) std::swap(run.left, run.right);
      runs_.push_back(run);
    }
  }

  multiplicands = below_degree_[2 * degree];
  times_.reserve(predictors * multiplicands);
  powers_.reserve(predictors * multiplicands);
  Factors product;
  for (std::uint32_t v = 0; v < predictors; ++v) {
    Factors factors;
    for (std::size_t m = 0; m < multiplicands; ++m, advance(factors, predictors)) {
      product = factors;
      product.insert(std::ranges::upper_bound(product, v), v);
      const std::size_t place = below_degree_[product.size() + 1] - 1 - ranking.followers(product);
      times_.push_back(static_cast<std::uint32_t>(place));
      powers_.push_back(static_cast<std::uint8_t>(std::ranges::count(factors, v)));
    }
  }

  term_count = terms_.size();
  sum_count = below_degree_.back();
  run_count = runs_.size();
  below_degree = below_degree_.data();
  terms = terms_.data();
  runs = runs_.data();
  times_table = times_.data();
  power_table = powers_.data();
}

}  // namespace sigmafit
