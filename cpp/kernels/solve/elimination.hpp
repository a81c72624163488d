// Cholesky in double-double, in term order: which terms are independent, and their factor.
#pragma once

#include "kernels/solve/aliasing.hpp"
#include "kernels/solve/design.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

template <class T>
class Elimination {
 public:
  using Number = Pair<T>;

  struct TermFacts {
    Mask<T> aliased;
    T norm;
    T amplification;  ///< of the sums' errors, in the coordinate along this term's column
    T error;          ///< the norm of the term's row in the un-shifted inverse of R
  };

  Elimination(Arena& arena, const ShiftedTerms<T>& terms, const SolveJob<T>& job)
      : design(arena, terms, job),
        factor(arena, terms.count, job.ridge > 0 ? job.sums.targets : 0),
        facts(arena.take<TermFacts>(terms.count)),
        terms_(terms),
        job_(job),
        alias_test_(arena, terms, job),
        coordinates_(arena.take<Number>(terms.count)),
        remainder_(arena.take<Number>(terms.count)),
        sizes_(arena.take<T>(terms.count)) {}

  void clear() {
    design.clear();
    factor.clear();
    rank = T{};
    for (std::size_t t = 0; t < terms_.count; ++t) facts[t] = TermFacts{};
  }

  /// A column that depends on earlier ones is passed over, or if `keeps_dependent` becomes a zero
  /// row of the factor, for a penalty to fill.
  void run(bool keeps_dependent) {
    clear();
    for (std::size_t t = 0; t < terms_.count; ++t) {
      const bool is_settled = !any(!facts[t].aliased && rank < job_.rows);
      if (t == 0 || keeps_dependent || !is_settled) {
        add_term(t, keeps_dependent);
        job_.beat();
      } else if (job_.ridge == 0) {
        mark_aliased(t, T{} == 0);
      }
    }
  }

  /// Takes from a combination of the shifted terms what the columns explain of it. Returns the
  /// squared norm of that part.
  Number subtract_explained(Number* combination) {
    for (std::size_t i = 0; i < design.size(); ++i) coordinates_[i] = Number{};
    for (std::size_t t = 0; t < terms_.count; ++t) {
      if (!any(combination[t].hi != 0)) continue;
      for (std::size_t i = 0; i < design.size(); ++i) {
        coordinates_[i] =
            add_product(coordinates_[i], combination[t], terms_.gram(design.term(i), t));
      }
    }
    design.along_columns(coordinates_);
    const Number explained = factor.forward(coordinates_);
    factor.backward(coordinates_);
    design.lift(coordinates_, design.size(), terms_.count);
    for (std::size_t t = 0; t < terms_.count; ++t)
      combination[t] = combination[t] - coordinates_[t];
    return explained;
  }

  /// Whether some combination of the terms is a constant other than 0. The constant is the carrier
  /// plus columns, so that is whether the columns explain the carrier.
  Mask<T> spans_constant() {
    if (job_.intercept) return T{} == 0;
    for (std::size_t i = 0; i < design.size(); ++i) remainder_[i] = Number{};
    design.lift(remainder_, design.size(), terms_.count, widened(T{} + 1));
    Number square{};
    for (std::size_t t = 0; t < terms_.count; ++t)
      square = add_product(square, remainder_[t], terms_.gram(t, t));
    const T pivot = (square - subtract_explained(remainder_)).hi;
    return rank >= job_.rows ||
           alias_test_.is_noise_among_all(remainder_, pivot, size_of(remainder_, terms_.count));
  }

  /// Adds to the errors a column of the inverse of R: what the earlier terms leave of term t, over
  /// its norm. Spoils it.
  void add_direction(std::size_t t, std::size_t column, Number* direction) {
    for (std::size_t k = 0; job_.orthonormal && k < terms_.count; ++k) {
      job_.orthonormal[column * terms_.count + k] = direction[k];
    }
    terms_.unshift(direction, sizes_);
    for (std::size_t k = 0; job_.orthonormal_unshifted && k < terms_.count; ++k) {
      job_.orthonormal_unshifted[column * terms_.count + k] = direction[k].hi;
    }
    for (std::size_t k = 0; k <= t; ++k) {
      // A hypotenuse, scaled so that the squares stay in range.
      T& error = facts[k].error;
      const T exponent =
          clamped(exponent_of(greater(error, magnitude(direction[k].hi))), -1000, 1000);
      const T a = error * power_of_two(-exponent);
      const T b = direction[k].hi * power_of_two(-exponent);
      error = square_root(a * a + b * b) * power_of_two(exponent);
    }
  }

  Design<T> design;
  Factor<T> factor;
  TermFacts* const facts;
  T rank{};

 private:
  /// What a combination's norm would be if nothing cancelled.
  [[nodiscard]] T size_of(const Number* combination, std::size_t length) const {
    T size{};
    for (std::size_t t = 0; t < length; ++t) size += magnitude(combination[t].hi) * terms_.norm(t);
    return size;
  }

  void add_term(std::size_t t, bool keeps_dependent) {
    TermFacts& term = facts[t];
    const std::size_t column = design.size();
    const Number square = design.propose(t, coordinates_);
    const Number pivot = square - factor.forward(coordinates_);

    // What the earlier columns leave of this one, as a combination of shifted terms.
    for (std::size_t i = 0; i < column; ++i) remainder_[i] = -coordinates_[i];
    factor.backward(remainder_);
    remainder_[column] = widened(T{} + 1);
    design.lift(remainder_, column + 1, t + 1);
    const T size = size_of(remainder_, t + 1);

    // With ridge a column may be dependent, but its coefficient is identified.
    Mask<T> dependent =
        term.aliased || rank >= job_.rows || !(pivot.hi > AliasTest<T>::solve_noise(size));
    if (job_.ridge == 0 && (t > 0 || job_.intercept)) {
      if (any(!dependent))
        dependent = dependent || alias_test_.is_noise(t, remainder_, pivot.hi, size);
      mark_aliased(t, dependent);
    }
    if (t > 0 && !keeps_dependent && !any(!dependent)) return;

    rank += dependent ? T{} : T{} + 1;
    factor.append(coordinates_, pivot, dependent);
    design.keep(term.aliased);
    term.norm = square_root(greater(square.hi, T{}));
    term.amplification = size * factor.inverse_diagonal(column).hi;
    if (!job_.errors || job_.ridge > 0) return;
    for (std::size_t k = 0; k < terms_.count; ++k)
      remainder_[k] = k <= t ? remainder_[k] * factor.inverse_diagonal(column) : Number{};
    add_direction(t, column, remainder_);
  }

  /// A multiple of an aliased term is aliased too.
  void mark_aliased(std::size_t t, Mask<T> aliased) {
    const Monomials& basis = terms_.basis;
    facts[t].aliased = aliased;
    if (!any(aliased) || t >= basis.below_degree[job_.degree]) return;
    for (std::size_t v = 0; v < basis.predictors; ++v) {
      Mask<T>& multiple = facts[basis.times(t, v)].aliased;
      multiple = multiple || aliased;
    }
  }

  const ShiftedTerms<T>& terms_;
  const SolveJob<T>& job_;
  AliasTest<T> alias_test_;
  Number* coordinates_;
  Number* remainder_;
  T* sizes_;
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
