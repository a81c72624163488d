// The short cut for wide linear models that are well conditioned: Cholesky in float64, and then
// corrections from the equations' misfit in double-double until the result is as good.
//
// The unknowns are the slopes b. The constant's coefficient is `base - anchor . b`, so that the
// model passes through the means or, without an intercept, through the origin.
#pragma once

#include "kernels/solve/gram_product.hpp"
#include "kernels/solve/plain_factor.hpp"
#include "kernels/solve/shifted_terms.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

class Refinement {
 public:
  /// With this margin, the terms are independent enough for the corrections to shrink.
  static constexpr double least_margin = 0x1p-40;

  static bool suits(const SolveJob<double>& job) { return job.degree == 1 && is_tiled(*job.basis); }

  Refinement(Arena& arena, const ShiftedTerms<double>& terms, const SolveJob<double>& job)
      : terms_(terms),
        job_(job),
        values_(job.sums.values),
        slopes_(suits(job) ? terms.count - 1 : 0),
        factor_(arena, slopes_),
        anchors_(arena.take<DD>(slopes_)),
        penalties_(arena.take<DD>(slopes_)),
        scales_(arena.take<double>(slopes_)),
        scaled_anchors_(arena.take<double>(slopes_)),
        scaled_sums_(arena.take<double>(slopes_)),
        single_(arena, factor_.padded()),
        in_lanes_(arena, factor_.padded()) {}

  /// Factors the equations with a unit diagonal, less a margin on it. That succeeds only if no
  /// combination of the terms is as small as the margin and the noise of their storage, so that
  /// none but the constant ones are aliased. A margin of 0 leaves the noise out too.
  /// Terms at which it would fail are left out instead, while `dependents` has room for them.
  bool factor(double margin, Dependents* dependents = nullptr) {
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
    return factor_.factor(entry, [&] { job_.beat(); }, dependents);
  }

  [[nodiscard]] bool is_constant(std::size_t predictor) const { return scales_[predictor] == 0; }

  /// Writes a target's shifted coefficients and its residual sum of squares, unless the
  /// corrections shrink too slowly.
  bool fit(std::size_t k, DD* coefficients, DD& residual) {
    const DD* const cross = values_ + terms_.basis.target_offset(k);
    const DD base =
        job_.intercept ? cross[0] / values_[0] : locate_zero(job_.sums.scalings[slopes_ + k]);
    return refine(cross, base, single_, coefficients, residual,
                  [&] { add_gram_product(values_, terms_.count, coefficients, single_.misfit); });
  }

  /// The same for a target per lane, given their sums. It needs an intercept.
  bool fit(const VecPair* cross, const BandedGram& gram, VecPair* coefficients, VecPair& residual) {
    return refine(cross, cross[0] / splat(values_[0]), in_lanes_, coefficients, residual,
                  [&] { gram.add_product(coefficients, in_lanes_.misfit); });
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

  /// What the factor explains of a target's centred sum of squares, for each lane's target. It
  /// needs an intercept.
  template <class TargetOf>
  Vec explained(TargetOf target_of) {
    const DD* cross[lanes];
    for (std::size_t lane = 0; lane < lanes; ++lane)
      cross[lane] = values_ + terms_.basis.target_offset(target_of(lane));
    for (std::size_t t = 0; t <= slopes_; ++t) {
      in_lanes_.misfit[t] =
          -VecPair{from_lanes([&](std::size_t lane) { return cross[lane][t].hi; }),
                   from_lanes([&](std::size_t lane) { return cross[lane][t].lo; })};
    }
    load_step<Vec>(in_lanes_, nullptr);
    factor_.forward(in_lanes_.step);
    Vec squares{};
    for (std::size_t v = 0; v < slopes_; ++v) squares += in_lanes_.step[v] * in_lanes_.step[v];
    return squares;
  }

 private:
  template <class T>
  struct Room {
    Room(Arena& arena, std::size_t size)
        : misfit(arena.take<Pair<T>>(size + 1)), step(arena.take<T>(size)) {}

    Pair<T>* misfit;  ///< Gc - X'y
    T* step;
  };

  /// `multiply` adds Gc to the misfit.
  template <class T, class Multiply>
  bool refine(const Pair<T>* cross, Pair<T> base, Room<T> room, Pair<T>* coefficients,
              Pair<T>& residual, Multiply multiply) {
    // Many targets stop as soon as they have far more digits than wide models are promised.
    constexpr bool is_single = sizeof(T) == sizeof(double);
    constexpr double last_change = is_single ? 0x1p-64 : 0x1p-44;
    constexpr double last_error = is_single ? 0x1p-100 : 0x1p-92;
    for (std::size_t t = 0; t <= slopes_; ++t) {
      coefficients[t] = Pair<T>{};
      room.misfit[t] = add_product(-cross[t], base, spread<T>(values_[t]));
    }
    const T norm = square_root(greater(cross[terms_.count].hi, T{}));
    Mask<T> is_done{};
    residual = Pair<T>{};
    T change = correct(room, is_done, coefficients, residual);
    const T size = norm + change;
    // A lane that is done stays as it is, so the width of the vectors does not change its bits.
    while (any(!is_done)) {
      coefficients[0] = base - dot(anchors_, coefficients + 1, slopes_);
      for (std::size_t t = 0; t <= slopes_; ++t) room.misfit[t] = -cross[t];
      multiply();
      residual = select(is_done, residual,
                        cross[terms_.count] + dot(coefficients, room.misfit, terms_.count) -
                            dot(coefficients, cross, terms_.count));
      const T before = change;
      change = correct(room, is_done, coefficients, residual);
      const Mask<T> has_stalled = !(change < before / 16);
      is_done = has_stalled ? change <= 0x1p-64 * size
                            : change <= last_change * size &&
                                  change * (change / before) <= last_error * size;
      if (any(has_stalled && !is_done)) return false;
    }
    for (std::size_t v = 0; job_.ridge == 0 && v < slopes_; ++v) {
      // A column counts by its distance from its anchor, which for a column of ones is not 0.
      const T noise = 0x1p-80 * norm * scales_[v];
      coefficients[1 + v] =
          zero_if(magnitude(coefficients[1 + v].hi) <= noise, coefficients[1 + v]);
    }
    coefficients[0] = base - dot(anchors_, coefficients + 1, slopes_);
    return true;
  }

  /// The ridge in a predictor's scaling, or infinity if it is out of all proportion.
  [[nodiscard]] DD penalty(std::size_t v) const {
    if (job_.ridge == 0) return {};
    const Unit<double> unit = terms_.unit(1 + v);
    const double ridge =
        times_power_of_two(job_.ridge, 2 * unit.exponent - job_.sums.weight_sums->weight_exponent);
    return ridge < 0x1p600 ? widened(ridge) * unit.factor * unit.factor : widened(__builtin_inf());
  }

  /// From the misfit of all terms' equations to the scaled right-hand side for the slopes.
  template <class T>
  void load_step(Room<T> room, const Pair<T>* coefficients) const {
    for (std::size_t v = 0; v < slopes_; ++v) {
      Pair<T>& misfit = room.misfit[1 + v];
      Pair<T> pull = -(misfit = add_product(misfit, spread<T>(-anchors_[v]), room.misfit[0]));
      if (coefficients && job_.ridge > 0)
        pull = add_product(pull, spread<T>(-penalties_[v]), coefficients[1 + v]);
      room.step[v] = pull.hi * scales_[v];
    }
    for (std::size_t v = slopes_; v < factor_.padded(); ++v) room.step[v] = T{};
  }

  /// Moves the residual sum of squares along. Returns the size of the correction.
  template <class T>
  T correct(Room<T> room, Mask<T> is_done, Pair<T>* coefficients, Pair<T>& residual) const {
    load_step(room, coefficients);
    factor_.forward(room.step);
    factor_.backward(room.step);
    T size{};
    T growth{};
    for (std::size_t v = 0; v < slopes_; ++v) {
      const T step = is_done ? T{} : room.step[v];
      const T change = step * scales_[v];
      coefficients[1 + v] = coefficients[1 + v] + widened(change);
      size += magnitude(step);
      // The mean of the gradient before and after, where the penalty now balances it.
      growth += change * (room.misfit[1 + v].hi - penalties_[v].hi * coefficients[1 + v].hi);
    }
    residual = residual + widened(growth);
    return size;
  }

  const ShiftedTerms<double>& terms_;
  const SolveJob<double>& job_;
  const DD* values_;
  std::size_t slopes_;
  PlainFactor factor_;
  DD *anchors_, *penalties_;
  double *scales_, *scaled_anchors_, *scaled_sums_;
  Room<double> single_;
  Room<Vec> in_lanes_;
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
