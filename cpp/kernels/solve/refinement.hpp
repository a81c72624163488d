// The short cut for wide linear models that are well conditioned: Cholesky in float64, and then
// corrections from the equations' misfit in double-double until the result is as good.
//
// The unknowns are the slopes b. The constant's coefficient is `base - anchor . b`, so that the
// model passes through the means or, without an intercept, through the origin.
#pragma once

#include "kernels/rows.hpp"
#include "kernels/solve/plain_factor.hpp"
#include "kernels/solve/shifted_terms.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

inline void add_gram_product(const DD* sums, std::size_t terms, const DD* coefficients,
                             DD* product) {
  for (std::size_t t = 0; t < terms; ++t) {
    const DD* const row = sums + linear_place(terms, t, t);
    add_multiple(product + t + 1, row + 1, coefficients[t], terms - t - 1);
    product[t] = product[t] + dot(row, coefficients + t, terms - t);
  }
}

class Refinement {
 public:
  static bool suits(const SolveJob<double>& job) { return job.degree == 1 && is_tiled(*job.basis); }

  Refinement(Arena& arena, const ShiftedTerms<double>& terms, const SolveJob<double>& job)
      : terms_(terms),
        job_(job),
        values_(job.sums.values),
        slopes_(suits(job) ? terms.count - 1 : 0),
        factor_(arena, slopes_),
        anchors_(arena.take<DD>(slopes_)),
        penalties_(arena.take<DD>(slopes_)),
        misfit_(arena.take<DD>(slopes_ + 1)),
        scales_(arena.take<double>(slopes_)),
        scaled_anchors_(arena.take<double>(slopes_)),
        scaled_sums_(arena.take<double>(slopes_)),
        step_(arena.take<double>(factor_.padded())) {}

  /// Factors the equations with a unit diagonal, less a margin on it. That succeeds only if no
  /// combination of the terms is as small as the margin and the noise of their storage, so that
  /// none but the constant ones are aliased. A margin of 0 leaves the noise out too.
  bool factor(double margin) {
    if (terms_.shrinkage() != 1) return false;
    const double weight = terms_.weight();
    for (std::size_t v = 0; v < slopes_; ++v) {
      anchors_[v] = job_.intercept ? values_[1 + v] / values_[0] : terms_.zero(v);
      penalties_[v] = penalty(v);
      const double square = values_[linear_place(terms_.count, 1 + v, 1 + v)].hi;
      const double anchor = anchors_[v].hi;
      const double norm = square + anchor * (anchor * weight - 2 * values_[1 + v].hi);
      const double diagonal = norm + penalties_[v].hi;
      const bool is_constant = square == 0 && anchor == 0;
      if (!is_constant && !(norm > 0x1p-8 * square && diagonal < 0x1p600)) return false;
      scales_[v] = is_constant ? 0 : 1 / square_root(diagonal);
      scaled_anchors_[v] = anchor * scales_[v];
      scaled_sums_[v] = (values_[1 + v].hi - anchor * weight / 2) * scales_[v];
    }
    const auto entry = [&](std::size_t i, std::size_t j) SIGMAFIT_LAMBDA {
      if (i == j) {
        const double noise = job_.ridge > 0 || margin == 0 ? 0 : 2 * weight * terms_.jitter(i);
        return 1 - margin - noise * scales_[i] * scales_[i];
      }
      return values_[linear_place(terms_.count, 1 + i, 1 + j)].hi * scales_[i] * scales_[j] -
             (scaled_anchors_[i] * scaled_sums_[j] + scaled_sums_[i] * scaled_anchors_[j]);
    };
    return factor_.factor(entry, [&] { job_.beat(); });
  }

  [[nodiscard]] bool is_constant(std::size_t predictor) const { return scales_[predictor] == 0; }

  /// Writes a target's shifted coefficients and its residual sum of squares, unless the
  /// corrections shrink too slowly.
  bool fit(std::size_t k, DD* coefficients, DD& residual) {
    const DD* const cross = values_ + terms_.basis.target_offset(k);
    const DD base =
        job_.intercept ? cross[0] / values_[0] : locate_zero(job_.sums.scalings[slopes_ + k]);
    for (std::size_t t = 0; t <= slopes_; ++t) {
      coefficients[t] = DD{};
      misfit_[t] = add_product(-cross[t], base, values_[t]);
    }
    double size = square_root(greater(cross[terms_.count].hi, 0.0));
    double change = correct(coefficients);
    size += change;
    for (bool is_done = false; !is_done;) {
      coefficients[0] = base - dot(anchors_, coefficients + 1, slopes_);
      for (std::size_t t = 0; t <= slopes_; ++t) misfit_[t] = -cross[t];
      add_gram_product(values_, terms_.count, coefficients, misfit_);
      residual = cross[terms_.count] + dot(coefficients, misfit_, terms_.count) -
                 dot(coefficients, cross, terms_.count);
      const double before = change;
      change = correct(coefficients);
      const bool has_stalled = !(change < before / 16);
      is_done = change <= 0x1p-64 * size &&
                (has_stalled || change * (change / before) <= 0x1p-100 * size);
      if (has_stalled && !is_done) return false;
    }
    for (std::size_t v = 0; v < slopes_; ++v) {
      // A column counts by its distance from its anchor, which for a column of ones is not 0.
      const double noise = 0x1p-80 * square_root(cross[terms_.count].hi) * scales_[v];
      const bool is_noise = job_.ridge == 0 && magnitude(coefficients[1 + v].hi) <= noise;
      coefficients[1 + v] = zero_if(is_noise, coefficients[1 + v]);
    }
    coefficients[0] = base - dot(anchors_, coefficients + 1, slopes_);
    return true;
  }

  /// With an intercept, writes for each term t that is not constant its column of the inverse of R,
  /// and calls use(t). Returns false as soon as the variances are inflated so far that float64
  /// would not leave them 11 digits.
  template <class Use>
  bool find_directions(DD* direction, Use use) {
    if (!factor(0)) return false;
    for (std::size_t t = 0; t <= slopes_; ++t) direction[t] = DD{};
    direction[0] = inverse_sqrt(values_[0]);
    use(0);
    double allowance = 0x1p13 + 2 * static_cast<double>(slopes_);
    return factor_.for_each_inverse_column([&](std::size_t last, auto entry) {
      job_.beat();
      if (is_constant(last)) return true;
      for (std::size_t v = 0; v < slopes_; ++v) {
        const double own = v <= last ? entry(v) : 0;
        // A column far from its origin has lost digits in being centred.
        allowance -= own * own * (1 + scaled_anchors_[v] * scaled_anchors_[v] * terms_.weight());
        direction[1 + v] = widened(own * scales_[v]);
      }
      direction[0] = -dot(anchors_, direction + 1, last + 1);
      use(1 + last);
      return allowance > 0;
    });
  }

  /// What the factor explains of a target's centred sum of squares. It needs an intercept.
  double explained(std::size_t k) {
    const DD* const cross = values_ + terms_.basis.target_offset(k);
    for (std::size_t t = 0; t <= slopes_; ++t) misfit_[t] = -cross[t];
    load_step(nullptr);
    factor_.forward(step_);
    double squares = 0;
    for (std::size_t v = 0; v < slopes_; ++v) squares += step_[v] * step_[v];
    return squares;
  }

 private:
  /// The ridge in a predictor's scaling, or infinity if it is out of all proportion.
  [[nodiscard]] DD penalty(std::size_t v) const {
    if (job_.ridge == 0) return {};
    const Unit<double> unit = terms_.unit(1 + v);
    const double ridge =
        times_power_of_two(job_.ridge, 2 * unit.exponent - job_.sums.weight_sums->weight_exponent);
    return ridge < 0x1p600 ? widened(ridge) * unit.factor * unit.factor : widened(__builtin_inf());
  }

  /// From the misfit of all terms' equations to the scaled right-hand side for the slopes.
  void load_step(const DD* coefficients) {
    for (std::size_t v = 0; v < slopes_; ++v) {
      DD pull = add_product(-misfit_[1 + v], anchors_[v], misfit_[0]);
      if (coefficients && job_.ridge > 0)
        pull = add_product(pull, -penalties_[v], coefficients[1 + v]);
      step_[v] = pull.hi * scales_[v];
    }
    for (std::size_t v = slopes_; v < factor_.padded(); ++v) step_[v] = 0;
  }

  /// Returns the size of the correction.
  double correct(DD* coefficients) {
    load_step(coefficients);
    factor_.forward(step_);
    factor_.backward(step_);
    double size = 0;
    for (std::size_t v = 0; v < slopes_; ++v) {
      coefficients[1 + v] = coefficients[1 + v] + widened(step_[v] * scales_[v]);
      size += magnitude(step_[v]);
    }
    return size;
  }

  const ShiftedTerms<double>& terms_;
  const SolveJob<double>& job_;
  const DD* values_;
  std::size_t slopes_;
  PlainFactor factor_;
  DD *anchors_, *penalties_;
  DD* misfit_;  ///< Gc - X'y
  double *scales_, *scaled_anchors_, *scaled_sums_, *step_;
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
