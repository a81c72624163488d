// A Basis as plain tables, which code for any instruction set can read.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/lanes.hpp"

namespace sigmafit {

/// Models of up to this many terms are promised 13 digits, and wider ones 10.
constexpr std::size_t narrow_terms = 16;

/// A term is an earlier term times one predictor.
struct Term {
  std::uint32_t parent, predictor;
};

/// The products of term `left` with `count` terms from `right` on.
struct ProductRange {
  std::uint32_t left, right, count;
};

/// At degree 1 the sums are a triangle, row by row. This is where that of terms a <= b is.
SIGMAFIT_INLINE std::size_t linear_place(std::size_t terms, std::size_t a, std::size_t b) {
  return a * terms - a * (a + 1) / 2 + b;
}

/// Monomials of the predictors, by degree and then lexicographically: 1, a, b, aa, ab, bb, ...
///
/// Those up to `degree` are the terms, so a lower degree's terms are a prefix. Those up to twice
/// the degree are the products of two terms; each needs one sum, however many pairs it serves.
struct Monomials {
  std::size_t predictors, degree;
  std::size_t term_count, sum_count, range_count;
  std::size_t multiplicands;        ///< the monomials below the highest degree
  const std::size_t* below_degree;  ///< the number of monomials of lower degree than the index
  const Term* terms;
  const ProductRange* ranges;  ///< every monomial in order, as two terms of nearly equal degree
  /// Both are null for a wide linear model, where they would be as large as the sums.
  const std::uint32_t* times_table;
  const std::uint8_t* power_table;

  /// A multiplicand times a predictor.
  [[nodiscard]] SIGMAFIT_INLINE std::size_t times(std::size_t monomial, std::size_t v) const {
    if (times_table) return times_table[v * multiplicands + monomial];
    return monomial <= v ? linear_place(term_count, monomial, 1 + v)
                         : linear_place(term_count, 1 + v, monomial);
  }

  /// The power of a predictor in a multiplicand.
  [[nodiscard]] SIGMAFIT_INLINE unsigned power(std::size_t monomial, std::size_t v) const {
    return power_table ? power_table[v * multiplicands + monomial] : (monomial == 1 + v ? 1 : 0);
  }

  [[nodiscard]] SIGMAFIT_INLINE std::size_t product(std::size_t term, std::size_t other) const {
    for (; other != 0; other = terms[other].parent) term = times(term, terms[other].predictor);
    return term;
  }

  /// Where a target's sums start: its products with each term, then with itself.
  [[nodiscard]] SIGMAFIT_INLINE std::size_t target_offset(std::size_t target) const {
    return sum_count + target * (term_count + 1);
  }

  /// Where the sum of a column is, counting the predictors and then the targets.
  [[nodiscard]] SIGMAFIT_INLINE std::size_t column_sum(std::size_t column) const {
    return column < predictors ? 1 + column : target_offset(column - predictors);
  }

  /// Where the sum of its square is.
  [[nodiscard]] SIGMAFIT_INLINE std::size_t column_square(std::size_t column) const {
    return column < predictors ? times(1 + column, column) : column_sum(column) + term_count;
  }

  /// Calls step(m * x, m) in an order such that `sum[m * x] += d * sum[m]` turns the sums of the
  /// monomials up to `highest` in x into those in x + d (Horner's Taylor shift).
  template <class Step>
  SIGMAFIT_INLINE void for_shifting_sums(std::size_t v, std::size_t highest, Step step) const {
    for (std::size_t pass = 0; pass < highest; ++pass) {
      for (std::size_t m = below_degree[highest]; m-- > below_degree[pass];) {
        if (power(m, v) >= pass) step(times(m, v), m);
      }
    }
  }

  /// The transpose of that: `c[m] += d * c[m * x]` turns the coefficients of a polynomial in
  /// x + d into those of the same polynomial in x.
  template <class Step>
  SIGMAFIT_INLINE void for_shifting_coefficients(std::size_t v, std::size_t highest,
                                                 Step step) const {
    for (std::size_t pass = highest; pass-- > 0;) {
      for (std::size_t m = below_degree[pass]; m < below_degree[highest]; ++m) {
        if (power(m, v) >= pass) step(times(m, v), m);
      }
    }
  }
};

/// Whether the model is linear, and wide enough to be summed in tiles and moved row by row.
SIGMAFIT_INLINE bool is_tiled(const Monomials& basis) {
  return basis.degree == 1 && basis.term_count > narrow_terms;
}

}  // namespace sigmafit
