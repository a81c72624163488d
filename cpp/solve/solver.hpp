// From sums to coefficients: Cholesky in double-double, in term order, on the shifted sums.
#pragma once

#include "solve/aliasing.hpp"
#include "solve/design.hpp"
#include "solve/refinement.hpp"
#include "solve/ridge.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

template <class T>
class Solver {
 public:
  using Number = Pair<T>;

  Solver(Arena& arena, const SolveJob<T>& job)
      : job_(job),
        terms_(arena, job),
        design_(arena, terms_, job),
        factor_(arena, terms_.count, job.ridge > 0 ? job.sums.targets : 0),
        alias_test_(arena, terms_, job),
        ridge_(arena, terms_, job),
        columns_(arena.take<ColumnFacts>(terms_.count)),
        coordinates_(arena.take<Number>(terms_.count)),
        scratch_(arena.take<Number>(terms_.count)),
        sizes_(arena.take<T>(terms_.count)) {}

  static std::size_t workspace_bytes(const SolveJob<T>& job) {
    Arena arena(nullptr);
    const Solver measured(arena, job);
    if constexpr (is_single) Refinement(arena, measured.terms_, job);
    return arena.used();
  }

  /// Takes what else it needs from the same arena.
  void run(Arena& arena) {
    terms_.prepare();
    for (std::size_t t = 0; t < terms_.count; ++t) columns_[t] = ColumnFacts{};
    if constexpr (is_single) {
      // A target takes about four times as long that way, and the factor next to no time.
      const bool is_quicker = 9 * job_.sums.targets <= terms_.count + 9 && !job_.errors;
      if (Refinement::suits(job_) && is_quicker && fit_by_refinement(arena)) return;
    }
    for (std::size_t t = 0; t < terms_.count; ++t) {
      add_column(t);
      if (job_.heartbeat) job_.heartbeat(job_.context);
    }
    if (job_.ridge > 0) {
      fit_with_ridge();
    } else {
      for (std::size_t k = 0; k < job_.sums.targets; ++k) fit(k);
    }
  }

 private:
  /// The error of a sum, relative to the product of its factors' norms, with a margin. What is
  /// smaller than this can make it is 0: else perfect fits would hang on luck, and un-shifting
  /// would blow up the noise in a coefficient that is truly 0.
  static constexpr double rounding = 0x1p-95;

  static constexpr bool is_single = sizeof(T) == sizeof(double);

  struct ColumnFacts {
    Mask<T> aliased;
    T norm;
    T amplification;  ///< of the sums' errors, in the coordinate along this column
    T error;          ///< the norm of the term's row in the un-shifted inverse of R
  };

  static T undefined() { return T{} + __builtin_nan(""); }

  bool fit_by_refinement(Arena& arena) {
    Refinement refinement(arena, terms_, job_);
    if (!refinement.factor(0x1p-40)) return false;
    double rank = job_.intercept ? 1 : 0;
    for (std::size_t t = 1; t < terms_.count; ++t) {
      columns_[t].aliased = job_.ridge == 0 && refinement.is_constant(t - 1);
      rank += columns_[t].aliased ? 0 : 1;
    }
    for (std::size_t k = 0; k < job_.sums.targets; ++k) {
      Number residual{};
      if (!refinement.fit(k, job_.shifted + k * terms_.count, residual)) return false;
      report(k, residual, rank);
    }
    return true;
  }

  void add_column(std::size_t t) {
    ColumnFacts& column = columns_[t];
    const Number square = design_.column(t, coordinates_);
    const Number pivot = square - factor_.forward(coordinates_);

    // What the earlier columns leave of this one, as a combination of shifted terms.
    Number* remainder = scratch_;
    for (std::size_t k = 0; k < t; ++k) remainder[k] = -coordinates_[k];
    factor_.backward(remainder);
    remainder[t] = widened(T{} + 1);
    design_.lift(remainder, t + 1);
    T size{};
    for (std::size_t k = 0; k <= t; ++k) size += magnitude(remainder[k].hi) * terms_.norm(k);

    // With ridge a dependent column is a zero row in R, but its coefficient is identified.
    Mask<T> dependent =
        column.aliased || rank_ >= job_.rows || !(pivot.hi > AliasTest<T>::solve_noise(size));
    if (job_.ridge == 0 && (t > 0 || job_.intercept)) {
      if (any(!dependent))
        dependent = dependent || alias_test_.is_noise(t, remainder, pivot.hi, size);
      mark_aliased(t, dependent);
    }
    rank_ += dependent ? T{} : T{} + 1;
    factor_.append(coordinates_, pivot, dependent);
    design_.settle(t, column.aliased);
    column.norm = square_root(greater(square.hi, T{}));
    column.amplification = size * factor_.inverse_diagonal(t).hi;
    if (job_.errors && job_.ridge == 0) add_to_errors(t, remainder);
  }

  /// A multiple of an aliased term is aliased too.
  void mark_aliased(std::size_t t, Mask<T> aliased) {
    const Monomials& basis = terms_.basis;
    columns_[t].aliased = aliased;
    if (!any(aliased) || t >= basis.below_degree[job_.degree]) return;
    for (std::size_t v = 0; v < basis.predictors; ++v) {
      Mask<T>& multiple = columns_[basis.times(t, v)].aliased;
      multiple = multiple || aliased;
    }
  }

  /// The remainder over its norm is column t of the inverse of R.
  void add_to_errors(std::size_t t, Number* remainder) {
    for (std::size_t k = 0; k < terms_.count; ++k) {
      remainder[k] = k <= t ? remainder[k] * factor_.inverse_diagonal(t) : Number{};
    }
    for (std::size_t k = 0; job_.orthonormal && k < terms_.count; ++k) {
      job_.orthonormal[t * terms_.count + k] = remainder[k];
    }
    terms_.unshift(remainder, sizes_);
    for (std::size_t k = 0; job_.orthonormal_unshifted && k < terms_.count; ++k) {
      job_.orthonormal_unshifted[t * terms_.count + k] = remainder[k].hi;
    }
    for (std::size_t k = 0; k <= t; ++k) {
      // A hypotenuse, scaled so that the squares stay in range.
      T& error = columns_[k].error;
      const T exponent =
          clamped(exponent_of(greater(error, magnitude(remainder[k].hi))), -1000, 1000);
      const T a = error * power_of_two(-exponent);
      const T b = remainder[k].hi * power_of_two(-exponent);
      error = square_root(a * a + b * b) * power_of_two(exponent);
    }
  }

  void fit(std::size_t k) {
    Number* coefficients = job_.shifted + k * terms_.count;
    const Number square = design_.target(k, coefficients);
    const Number residual = square - factor_.forward(coefficients);
    T size = square_root(greater(square.hi, T{}));
    factor_.backward(coefficients, [&](std::size_t t, Number coordinate, Number coefficient) {
      const T noise = rounding * size * columns_[t].amplification;
      size += magnitude(coefficient.hi) * columns_[t].norm;
      return zero_if(magnitude(coordinate.hi) <= noise, coefficient);
    });
    design_.lift_fit(coefficients, k);
    report(k, residual, rank_);
  }

  void fit_with_ridge() {
    const std::size_t count = terms_.count;
    for (std::size_t k = 0; k < job_.sums.targets; ++k) {
      design_.target(k, scratch_);
      factor_.forward(scratch_);
      for (std::size_t t = 0; t < count; ++t) factor_.side(t, k) = scratch_[t];
    }
    ridge_.penalize(design_, factor_);
    for (std::size_t k = 0; k < job_.sums.targets; ++k) {
      Number* coefficients = job_.shifted + k * count;
      for (std::size_t t = 0; t < count; ++t) coefficients[t] = factor_.side(t, k);
      factor_.backward(coefficients);
      design_.lift_fit(coefficients, k);

      // |y - Xc|^2 = y'y - 2 c'X'y + |Xc|^2
      const Number* cross = job_.sums.values + terms_.basis.target_offset(k);
      Number residual = cross[terms_.basis.term_count] + terms_.squared_norm(coefficients, count);
      for (std::size_t t = 0; t < count; ++t) {
        residual = add_product(residual, scaled(coefficients[t], T{} - 2), cross[t]);
      }
      report(k, residual, T{} + static_cast<double>(job_.intercept ? count : count - 1));
    }
  }

  void report(std::size_t k, Number residual, T rank) {
    const Number* values = job_.sums.values;
    const Number* coefficients = job_.shifted + k * terms_.count;
    const std::size_t column = terms_.basis.predictors + k;
    const Number sum = values[terms_.basis.column_sum(column)];
    const Number square = values[terms_.basis.column_square(column)];
    const Number zero = locate_zero(job_.sums.frames[column]);
    const Number centred = add_product(square, -sum, sum / values[0]);
    Number total = job_.intercept
                       ? centred
                       : add_product(square, zero, zero * values[0] - scaled(sum, T{} + 2));
    total = zero_if(total.hi <= 0, total);

    T size = square_root(greater(centred.hi, T{}));
    for (std::size_t t = 1; t < terms_.count; ++t) {
      const T spread = terms_.gram(t, t).hi - values[t].hi * (values[t].hi / terms_.weight());
      size += magnitude(coefficients[t].hi) * square_root(greater(spread, T{}));
    }
    Mask<T> perfect = residual.hi <= rounding * size * size;
    if (job_.ridge == 0) perfect = perfect || rank >= job_.rows;
    residual = zero_if(perfect, residual);
    const T regression = (total - residual).hi;

    const Unit<T> unit = terms_.target_unit(k);
    const T squared_unit = (unit.factor * unit.factor).hi;
    job_.outcomes[k] = {
        .rank = rank,
        .total = total.hi * squared_unit,
        .regression = (regression <= rounding * total.hi ? T{} : regression) * squared_unit,
        .residual = residual.hi * squared_unit,
        .exponent = unit.exponent,
        .out_of_range = write_params(k, zero, unit) ? T{} + 1 : T{},
    };
  }

  /// Returns whether any parameter is outside float64's range.
  Mask<T> write_params(std::size_t k, Number target_zero, Unit<T> target_unit) {
    for (std::size_t t = 0; t < terms_.count; ++t) scratch_[t] = job_.shifted[k * terms_.count + t];
    scratch_[0] = scratch_[0] - target_zero;
    terms_.unshift(scratch_, sizes_);
    sizes_[0] += magnitude(target_zero.hi) * terms_.shrinkage();
    Mask<T> out_of_range{};
    for (std::size_t t = job_.intercept ? 0 : 1; t < terms_.count; ++t) {
      const Unit<T> unit = terms_.unit(t);
      const Mask<T> cancels = magnitude(scratch_[t].hi) <= rounding / 8 * sizes_[t];
      const T mantissa = cancels ? T{} : (scratch_[t] * (unit.factor * target_unit.factor)).hi;
      const T param =
          times_power_of_two(mantissa, unit.exponent + target_unit.exponent - ridge_.overshoot(t));
      out_of_range = out_of_range || (!cancels && (param == 0 || param * 0 != 0));
      job_.params[k * terms_.count + t] = columns_[t].aliased ? undefined() : param;
      if (!job_.errors) continue;
      const T error = times_power_of_two(columns_[t].error * unit.factor.hi,
                                         unit.exponent + target_unit.exponent);
      job_.errors[k * terms_.count + t] = columns_[t].aliased ? undefined() : error;
    }
    if (!job_.intercept) job_.params[k * terms_.count] = T{};
    if (!job_.intercept && job_.errors) job_.errors[k * terms_.count] = T{};
    return out_of_range;
  }

  const SolveJob<T>& job_;
  ShiftedTerms<T> terms_;
  Design<T> design_;
  Factor<T> factor_;
  AliasTest<T> alias_test_;
  Ridge<T> ridge_;
  ColumnFacts* columns_;
  Number* coordinates_;
  Number* scratch_;
  T* sizes_;
  T rank_{};
};

template <class T>
void solve(const SolveJob<T>& job, void* workspace) {
  Arena arena(workspace);
  Solver<T>(arena, job).run(arena);
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
