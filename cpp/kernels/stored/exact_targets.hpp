// Exact products of a few terms with many targets, a target per lane. The terms are repeated in all
// lanes, and then the strips are those of any other fit.
#pragma once

#include "kernels/arena.hpp"
#include "kernels/stored/sampled_scaling.hpp"
#include "kernels/sums/products.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

class ExactTargets {
 public:
  ExactTargets(Arena& arena, const StoredSumsJob& job)
      : job_(job),
        terms_(job.basis->term_count),
        sets_(steps_for(job.column_count)),
        block_rows_(strips_per_block() * strip_steps),
        band_(greater<std::size_t>(cached_values / block_rows_ / lanes, 1)),
        expanded_(arena.take<Slot>(terms_)),
        repeated_(arena.take<Slot>(block_rows_ / strip_steps * terms_)),
        target_(arena.take<Slot>(1)),
        plans_(arena.take<Plan>(block_rows_ / strip_steps)),
        totals_(arena.take<VecPair>(sets_ * (terms_ + 1))),
        scalings_(arena.take<SampledScaling>(sets_)),
        spans_(arena.take<MemorySpan>(most_spans)) {}

  bool run() {
    for (std::size_t k = 0; k < sets_ * (terms_ + 1); ++k) totals_[k] = VecPair{};
    for (std::size_t set = 0; set < sets_; ++set)
      scalings_[set] = SampledScaling::of(targets(set), job_.rows, Precision::exact);
    prepare_terms(*job_.terms, expanded_);
    clear_unused_low_words(expanded_, terms_, true, strip_steps);

    for (std::size_t first = 0; first < job_.rows; first += block_rows_) {
      const std::size_t rows = lesser(block_rows_, job_.rows - first);
      for (std::size_t from = 0; from < rows; from += strip_steps) {
        repeat_terms(first + from, lesser(strip_steps, rows - from), terms_of_strip(from));
        plan_strip(terms_of_strip(from), plans_[from / strip_steps]);
      }
      for (std::size_t begin = 0; begin < sets_; begin += band_) {
        if (!add_band(begin, first, rows)) return false;
      }
      job_.heartbeat();
    }
    return collect();
  }

 private:
  /// So many of the targets' values are summed while the next as many are fetched.
  static constexpr std::size_t cached_values = 16384;
  static constexpr std::size_t most_spans = 512;

  static constexpr std::size_t most_loops = narrow_terms / group_limit + 1;

  /// The products of a strip's terms with the target, in groups.
  struct Plan {
    Factors factors[narrow_terms + 1];
    std::size_t firsts[most_loops];
    GroupLoop loops[2][most_loops];  ///< by whether the target has low words
  };

  [[nodiscard]] std::size_t loop_count() const { return terms_ / group_limit + 1; }

  /// Leaves the target marked as having low words, so that they are cleared.
  void plan_strip(const Slot* terms, Plan& plan) {
    for (std::size_t t = 0; t < terms_; ++t) plan.factors[t] = {target_, terms + t};
    plan.factors[terms_] = {target_, target_};
    for (std::size_t g = 0, first = 0; g < loop_count(); ++g) {
      const std::size_t count = (terms_ + 1 - first) / (loop_count() - g);
      plan.firsts[g] = first;
      for (std::size_t has_low = 0; has_low < 2; ++has_low) {
        target_->has_low = has_low != 0;
        plan.loops[has_low][g] = group_loop(plan.factors + first, count);
      }
      first += count;
    }
  }

  /// Enough to read long stretches of memory, and few enough for the terms to stay in the cache.
  [[nodiscard]] std::size_t strips_per_block() const {
    const bool is_by_rows = job_.column_count > 1 && follows(job_.columns[1], job_.columns[0]);
    const std::size_t filling =
        cached_values / lesser<std::size_t>(job_.column_count, 256) / strip_steps;
    return greater<std::size_t>(lesser<std::size_t>(is_by_rows ? filling : 16, 64 / terms_), 1);
  }

  [[nodiscard]] ColumnSet targets(std::size_t set) const {
    return {job_.columns, job_.column_count, set};
  }
  [[nodiscard]] Slot* terms_of_strip(std::size_t row) const {
    return repeated_ + row / strip_steps * terms_;
  }

  void repeat_terms(std::size_t first, std::size_t rows, Slot* slots) {
    Prefetcher idle({}, 0);
    expand_terms(*job_.terms, first, rows, expanded_, idle);
    for (std::size_t t = 0; t < terms_; ++t) {
      const auto* const hi = reinterpret_cast<const double*>(expanded_[t].hi);
      const auto* const lo = reinterpret_cast<const double*>(expanded_[t].lo);
      RunningSum squares;
      bool has_low = false;
      for (std::size_t i = 0; i < rows; ++i) {
        slots[t].hi[i] = splat(hi[i]);
        slots[t].lo[i] = splat(lo[i]);
        squares.add(splat(hi[i]), splat(hi[i]));
        has_low |= lo[i] != 0;
      }
      slots[t].norm = norm_bound(squares.total());
      slots[t].has_low = has_low;
    }
  }

  template <bool IsShifted>
  void fill_target(std::size_t set, std::size_t first, std::size_t rows) {
    SampledScaling scaling = scalings_[set];
    const Vec offset = scaling.origin * scaling.scale;
    Slot& slot = *target_;
    RunningSum squares;
    Bits low_words{};
    const auto shift = [&](std::size_t row, auto& square, std::size_t count) SIGMAFIT_LAMBDA {
      scaling.cover(square);
#pragma GCC unroll 8
      for (std::size_t k = 0; k < count; ++k) {
        VecPair value = widened(square[k] * scaling.scale);
        if constexpr (IsShifted) {
          value = two_sum(value.hi, -offset);
          slot.lo[row + k] = value.lo;
          low_words |= to_bits(value.lo);
        }
        slot.hi[row + k] = value.hi;
        squares.add(value.hi, value.hi);
      }
    };
    // They are read if a term has any.
    for (std::size_t i = 0; slot.has_low && i < strip_steps; ++i) slot.lo[i] = Vec{};
    targets(set).for_each_square<Across::columns>(first, rows, shift);
    scalings_[set].least = scaling.least;
    scalings_[set].greatest = scaling.greatest;
    slot.norm = norm_bound(squares.total());
    slot.has_low = any(low_words << 1U != 0);
  }

  /// Returns whether all values are finite.
  bool add_band(std::size_t begin, std::size_t first, std::size_t rows) {
    const std::size_t end = lesser(begin + band_, sets_);
    const std::size_t next = end == sets_ ? 0 : end * lanes;
    const std::size_t next_row = end == sets_ ? first + rows : first;
    const std::size_t products = terms_ + 1;
    const std::size_t loops = loop_count();
    Prefetcher prefetcher(
        next_row == job_.rows
            ? job_.upcoming
            : memory_of(job_.columns + next, lesser(band_ * lanes, job_.column_count - next),
                        next_row, lesser(block_rows_, job_.rows - next_row), spans_, most_spans),
        (end - begin) * rows * loops * fetches_per_group);

    Vec probe{};
    for (std::size_t set = begin; set < end; ++set) {
      VecPair* const totals = totals_ + set * products;
      for (std::size_t from = 0; from < rows; from += strip_steps) {
        const std::size_t steps = lesser(strip_steps, rows - from);
        any(scalings_[set].origin != 0) ? fill_target<true>(set, first + from, steps)
                                        : fill_target<false>(set, first + from, steps);
        const Plan& plan = plans_[from / strip_steps];
        for (std::size_t g = 0; g < loops; ++g) {
          plan.loops[target_->has_low ? 1 : 0][g](plan.factors + plan.firsts[g], steps,
                                                  totals + plan.firsts[g], prefetcher);
        }
      }
      probe += totals[terms_].hi * 0;
    }
    return nan_lanes(probe) == 0;
  }

  bool collect() {
    for (std::size_t set = 0; set < sets_; ++set) {
      const SampledScaling& scaling = scalings_[set];
      const VecPair* const totals = totals_ + set * (terms_ + 1);
      const Mask<Vec> misfits = scaling.misfits(totals[0].hi, totals[terms_].hi,
                                                static_cast<double>(job_.rows), Precision::exact);
      const ScalingOf<Vec> settled = scaling.settled();
      const Vec rescaling = scaling.rescaling();
      for (std::size_t lane = 0; lane < targets(set).size(); ++lane) {
        if (misfits[lane]) return false;
        const std::size_t target = set * lanes + lane;
        const double factor = rescaling[lane];
        job_.scalings[job_.basis->predictors + target] = lane_of(settled, lane);
        DD* const sums = job_.sums + job_.basis->target_offset(target);
        for (std::size_t t = 0; t <= terms_; ++t)
          sums[t] = scaled(lane_of(totals[t], lane), t < terms_ ? factor : factor * factor);
      }
    }
    return true;
  }

  const StoredSumsJob& job_;
  std::size_t terms_, sets_, block_rows_, band_;
  Slot *expanded_, *repeated_, *target_;
  Plan* plans_;
  VecPair* totals_;
  SampledScaling* scalings_;
  MemorySpan* spans_;
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
