// From sums to coefficients: chooses a way to solve, and reports in the caller's units.
#pragma once

#include "kernels/solve/alias_probe.hpp"
#include "kernels/solve/least_norm.hpp"
#include "kernels/solve/refinement.hpp"
#include "kernels/solve/ridge.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

template <class T>
class Solver {
 public:
  using Number = Pair<T>;

  Solver(Arena& arena, const SolveJob<T>& job)
      : job_(job),
        terms_(arena, job),
        elimination_(arena, terms_, job),
        probe_(arena, terms_),
        ridge_(arena, terms_, job),
        scratch_(arena.take<Number>(terms_.count)),
        sizes_(arena.take<T>(terms_.count)) {}

  static std::size_t workspace_bytes(const SolveJob<T>& job) {
    Arena arena(nullptr);
    const Solver measured(arena, job);
    if constexpr (is_single) {
      Arena other = arena;
      Refinement(arena, measured.terms_, job);
      LeastNorm(other, measured.terms_, job);
      return greater(arena.used(), other.used());
    }
    return arena.used();
  }

  /// Takes what else it needs from the rest of the same arena.
  void run(const Arena& rest) {
    terms_.prepare();
    if (!fit_by_short_cut(rest)) {
      elimination_.run(job_.ridge > 0);
      centred_ = elimination_.spans_constant();
      if (job_.ridge > 0) {
        fit_with_ridge();
      } else {
        for (std::size_t k = 0; k < job_.sums.targets; ++k) fit(k);
      }
    }
    probe_.write(elimination_, job_.probe);
  }

  /// After `run` without ridge or a short cut, for other sums in the first target's place.
  void fit_again() { fit(0); }

  /// In place of `run`, for independent terms with an intercept whose fits are found elsewhere.
  void assume_full_rank() {
    terms_.prepare();
    elimination_.clear();
    centred_ = T{} == 0;
    probe_.write(elimination_, job_.probe);
  }

  /// After that, for the first target's shifted coefficients.
  void report_fit(Number residual) { report(0, residual, penalized_rank()); }

 private:
  /// The error of a sum, relative to the product of its factors' norms, with a margin. What is
  /// smaller than this can make it is 0: else perfect fits would hang on luck, and un-shifting
  /// would blow up the noise in a coefficient that is truly 0.
  static constexpr double rounding = 0x1p-95;

  static constexpr bool is_single = sizeof(T) == sizeof(double);

  static T undefined() { return T{} + __builtin_nan(""); }

  [[nodiscard]] bool wants_errors() const { return job_.errors && job_.ridge == 0; }

  /// The rank that is reported with ridge, which identifies every term.
  [[nodiscard]] T penalized_rank() const {
    return lesser(T{} + static_cast<double>(terms_.count - (job_.intercept ? 0 : 1)), job_.rows);
  }

  bool fit_by_short_cut(const Arena& rest) {
    if constexpr (is_single) {
      if (LeastNorm::suits(job_)) return fit_by_least_norm(rest);
      // A target takes about four times as long that way, and the factor next to no time.
      const bool is_quicker = 9 * job_.sums.targets <= terms_.count + 9;
      const bool can_serve = !wants_errors() || (job_.intercept && terms_.count >= many_terms);
      return Refinement::suits(job_) && is_quicker && can_serve && fit_by_refinement(rest);
    }
    return false;
  }

  bool fit_by_least_norm(Arena arena) {
    elimination_.run(false);
    centred_ = elimination_.spans_constant();
    LeastNorm least_norm(arena, terms_, job_);
    if (!least_norm.factor(elimination_) && job_.ridge > 0) return false;
    for (std::size_t t = 0; t < terms_.count; ++t) elimination_.facts[t].aliased = false;
    for (std::size_t k = 0; k < job_.sums.targets; ++k) {
      const Number residual = least_norm.fit(elimination_, k, job_.shifted + k * terms_.count);
      report(k, residual, job_.ridge > 0 ? penalized_rank() : elimination_.rank);
    }
    return true;
  }

  /// Whether the predictors plainly stay independent beside a constant, and so span none.
  [[nodiscard]] bool could_take_an_intercept(Arena arena) const {
    SolveJob<T> job = job_;
    job.intercept = true;
    job.ridge = 0;
    return Refinement(arena, terms_, job).factor(Refinement::least_margin);
  }

  bool fit_by_refinement(Arena arena) {
    centred_ = job_.intercept;
    for (std::size_t t = 1; t < terms_.count; ++t)
      centred_ = centred_ || (terms_.norm(t) == 0 && terms_.zero(t - 1).hi != 0);
    if (!centred_ && !could_take_an_intercept(arena)) return false;

    Refinement refinement(arena, terms_, job_);
    if (!refinement.factor(Refinement::least_margin)) return false;
    elimination_.clear();
    double rank = job_.intercept ? 1 : 0;
    for (std::size_t t = 1; t < terms_.count; ++t) {
      elimination_.facts[t].aliased = job_.ridge == 0 && refinement.is_constant(t - 1);
      rank += elimination_.facts[t].aliased ? 0 : 1;
    }
    std::size_t column = 0;
    const auto add = [&](std::size_t t) { elimination_.add_direction(t, column++, scratch_); };
    if (wants_errors() && !refinement.find_directions(scratch_, add)) return false;
    for (std::size_t k = 0; k < job_.sums.targets; ++k) {
      Number residual{};
      if (!refinement.fit(k, job_.shifted + k * terms_.count, residual)) return false;
      report(k, residual, lesser(rank, job_.rows));
    }
    return true;
  }

  void fit(std::size_t k) {
    const Design<T>& design = elimination_.design;
    Number* coefficients = job_.shifted + k * terms_.count;
    const Number square = design.target(k, coefficients);
    const Number residual = square - elimination_.factor.forward(coefficients);
    T size = square_root(greater(square.hi, T{}));
    const auto settle = [&](std::size_t column, Number coordinate, Number coefficient) {
      const auto& term = elimination_.facts[design.term(column)];
      const T noise = rounding * size * term.amplification;
      size += magnitude(coefficient.hi) * term.norm;
      return zero_if(magnitude(coordinate.hi) <= noise, coefficient);
    };
    elimination_.factor.backward(coefficients, settle);
    design.lift_fit(coefficients, k);
    report(k, residual, elimination_.rank);
  }

  void fit_with_ridge() {
    const Design<T>& design = elimination_.design;
    Factor<T>& factor = elimination_.factor;
    const std::size_t count = terms_.count;
    for (std::size_t k = 0; k < job_.sums.targets; ++k) {
      design.target(k, scratch_);
      factor.forward(scratch_);
      for (std::size_t t = 0; t < count; ++t) factor.side(t, k) = scratch_[t];
    }
    ridge_.penalize(design, factor);
    for (std::size_t k = 0; k < job_.sums.targets; ++k) {
      Number* coefficients = job_.shifted + k * count;
      for (std::size_t t = 0; t < count; ++t) coefficients[t] = factor.side(t, k);
      factor.backward(coefficients);
      design.lift_fit(coefficients, k);

      // |y - Xc|^2 = y'y - 2 c'X'y + |Xc|^2
      const Number* cross = job_.sums.values + terms_.basis.target_offset(k);
      Number residual = cross[terms_.basis.term_count] + terms_.squared_norm(coefficients, count);
      for (std::size_t t = 0; t < count; ++t) {
        residual = add_product(residual, scaled(coefficients[t], T{} - 2), cross[t]);
      }
      report(k, residual, penalized_rank());
    }
  }

  void report(std::size_t k, Number residual, T rank) {
    job_.beat();
    const Number* values = job_.sums.values;
    const Number* coefficients = job_.shifted + k * terms_.count;
    const std::size_t column = terms_.basis.predictors + k;
    const Number sum = values[terms_.basis.column_sum(column)];
    const Number square = values[terms_.basis.column_square(column)];
    const Number zero = locate_zero(job_.sums.scalings[column]);
    const Number centred = add_product(square, -sum, sum / values[0]);
    Number total = select(centred_, centred,
                          add_product(square, zero, zero * values[0] - scaled(sum, T{} + 2)));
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
    // Only a constant that is penalised can do worse than the mean.
    const T gain = job_.ridge > 0 && !job_.intercept ? magnitude(regression) : regression;

    const Unit<T> unit = terms_.target_unit(k);
    const T squared_unit = (unit.factor * unit.factor).hi;
    job_.outcomes[k] = {
        .rank = rank,
        .centred = centred_ ? T{} + 1 : T{},
        .total = total.hi * squared_unit,
        .regression = (gain <= rounding * total.hi ? T{} : regression) * squared_unit,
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
      job_.params[k * terms_.count + t] = elimination_.facts[t].aliased ? undefined() : param;
      if (!job_.errors) continue;
      const T error = times_power_of_two(elimination_.facts[t].error * unit.factor.hi,
                                         unit.exponent + target_unit.exponent);
      job_.errors[k * terms_.count + t] = elimination_.facts[t].aliased ? undefined() : error;
    }
    if (!job_.intercept) job_.params[k * terms_.count] = T{};
    if (!job_.intercept && job_.errors) job_.errors[k * terms_.count] = T{};
    return out_of_range;
  }

  const SolveJob<T>& job_;
  ShiftedTerms<T> terms_;
  Elimination<T> elimination_;
  AliasProbe<T> probe_;
  Ridge<T> ridge_;
  Number* scratch_;
  T* sizes_;
  Mask<T> centred_{};
};

template <class T>
void solve(const SolveJob<T>& job, void* workspace) {
  Arena arena(workspace);
  Solver<T>(arena, job).run(arena);
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
