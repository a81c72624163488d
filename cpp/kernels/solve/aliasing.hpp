// Decides whether what is left of a term, after the earlier terms, is only rounding noise.
#pragma once

#include "kernels/solve/factor.hpp"
#include "kernels/solve/shifted_terms.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// A remainder r = sum(c[k] * term[k]) is noise if |r|^2 is within what the solve's rounding or
/// the rounding of the stored predictors can produce. A predictor x with unit roundoff u moves r
/// by about u * rms(x) * |dr/dx|, of which four times is allowed. Short floats get less where few
/// of them take part, since few roundings can then have come between them.
template <class T>
class AliasTest {
 public:
  using Number = Pair<T>;

  AliasTest(Arena& arena, const ShiftedTerms<T>& terms, const SolveJob<T>& job)
      : terms_(terms),
        job_(job),
        lower_terms_(terms.basis.below_degree[job.degree]),
        scratch_(arena.take<Number>(terms.count)),
        divisors_(arena.take<std::size_t>(terms.count)),
        divisor_factor_(arena, lesser(lower_terms_, std::size_t{1} << job.degree), 0) {}

  /// The solve's own share, given size = sum(|c[k]| * |term[k]|).
  static T solve_noise(T size) { return solve_rounding * size * size; }

  /// `remainder` holds c for the terms up to and including t, and `pivot` is |r|^2.
  Mask<T> is_noise(std::size_t t, const Number* remainder, T pivot, T size) {
    const T lead = remainder[t].hi;
    return is_noise(t, remainder, pivot, size, [&] { return lead * lead * left_by_divisors(t); });
  }

  /// The same for a combination of all the terms, none of which leads it.
  Mask<T> is_noise_among_all(const Number* remainder, T pivot, T size) {
    return is_noise(terms_.count - 1, remainder, pivot, size, [&] {
      T largest{};
      for (std::size_t t = 1; t < terms_.count; ++t)
        largest = greater(largest, magnitude(remainder[t].hi) * terms_.norm(t));
      return largest * largest;
    });
  }

 private:
  template <class Spread>
  Mask<T> is_noise(std::size_t t, const Number* remainder, T pivot, T size, Spread own_squares) {
    const T own = solve_noise(size);
    const StorageNoise bound = storage_noise(t, remainder, pivot, false);
    const Mask<T> suspect = pivot <= own + bound.fine + bound.coarse;
    if (!any(suspect && pivot > own)) return suspect;

    // A float32 may well be exact, so its noise counts only up to 1/64 of the term's own spread.
    const auto [fine, coarse] = storage_noise(t, remainder, pivot, true);
    const T cap = any(coarse > 0) ? own_squares() * coarse_noise_cap : T{};
    return pivot <= own + fine + lesser(coarse, cap);
  }

  struct StorageNoise {
    T fine, coarse;  ///< from float64 predictors, and from shorter ones
  };

  /// Unless `exact`, an upper bound from the triangle inequality.
  StorageNoise storage_noise(std::size_t t, const Number* remainder, T pivot, bool exact) {
    const Monomials& basis = terms_.basis;
    StorageNoise noise{};
    T coarse_count{};
    for (std::size_t v = 0; v < basis.predictors && v < t; ++v) {
      if (job_.types[v].roundoff == 0) continue;
      T bound{};
      std::size_t m = 0;
      for (; m < lower_terms_ && basis.times(m, v) <= t; ++m) {
        const T power = T{} + (basis.power(m, v) + 1.0);
        const Number coefficient = remainder[basis.times(m, v)];
        bound += magnitude(coefficient.hi) * power * terms_.norm(m);
        if (exact) scratch_[m] = coefficient * widened(power);
      }
      const T derivative = exact ? terms_.squared_norm(scratch_, m).hi : bound * bound;
      const T share = terms_.jitter(v) * derivative;
      const bool is_coarse = job_.types[v].roundoff > 0x1p-53;
      (is_coarse ? noise.coarse : noise.fine) += share;
      if (is_coarse) coarse_count += share > 0x1p-16 * pivot ? T{} + 1 : T{};
    }
    noise.coarse *= lesser(1 + coarse_count / 2, T{} + 16) / 16;
    return noise;
  }

  /// The squared norm of what a term's proper divisors leave of it.
  T left_by_divisors(std::size_t t) {
    const Monomials& basis = terms_.basis;
    divisor_factor_.clear();
    std::size_t found = 0;
    const auto left_of = [&](std::size_t term) {
      for (std::size_t k = 0; k < found; ++k) scratch_[k] = terms_.gram(term, divisors_[k]);
      return terms_.gram(term, term) - divisor_factor_.forward(scratch_);
    };
    for (std::size_t m = 0; m < lesser(lower_terms_, t); ++m) {
      bool divides = true;
      for (std::size_t v = 0; divides && v < basis.predictors; ++v) {
        divides = basis.power(m, v) <= basis.power(t, v);
      }
      if (!divides) continue;
      const Number pivot = left_of(m);
      divisor_factor_.append(scratch_, pivot, pivot.hi <= solve_noise(terms_.norm(m)));
      divisors_[found++] = m;
    }
    return greater(left_of(t).hi, T{});
  }

  const ShiftedTerms<T>& terms_;
  const SolveJob<T>& job_;
  std::size_t lower_terms_;  ///< those below the model's degree
  Number* scratch_;
  std::size_t* divisors_;
  Factor<T> divisor_factor_;
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
