// Fits runs of rolling windows, a run per lane.
//
// A window is a suffix plus a prefix, and sums are never subtracted: otherwise one spike would ruin
// every later window.
#pragma once

#include "kernels/members/fits.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

class Roller {
 public:
  Roller(Arena& arena, const MemberModel& model, std::size_t steps)
      : basis_(*model.basis),
        size_(SumsRecord<Vec>::size(basis_)),
        solver_(arena, model),
        leaving_(arena, basis_, steps),
        entering_(arena, basis_, steps),
        suffixes_(arena.take<Vec>((steps + 1) * size_)),
        window_(arena.take<Vec>(size_)),
        prefix_(arena.take<Vec>(size_ + lanes)),
        spare_(arena.take<Vec>(size_)),
        scratch_(arena.take<Vec>(2 * (basis_.term_count + 1))) {}

  void run(const RollJob& job, std::size_t first) {
    const std::size_t members = lesser(lanes, job.entering.count - first);
    leaving_.gather(job.leaving, first);
    entering_.gather(job.entering, first);
    entering_.needs_logs = job.windows.factors == nullptr;
    const bool has_suffixes = leaving_.steps > 0;

    // All of a run's windows hold its core and its first entering row.
    load_records(prefix_, job.cores + first, members, size_);
    shares_scalings_ = false;
    add_row(prefix_, entering_, 0);
    shares_scalings_ = can_share_scalings();

    if (has_suffixes) clear(suffix(leaving_.steps));
    for (std::size_t i = leaving_.steps; i-- > 0;) {
      copy(suffix(i), suffix(i + 1));
      add_row(suffix(i), leaving_, i);
    }
    for (std::size_t i = 0; i < entering_.steps; ++i) {
      if (i > 0) add_row(prefix_, entering_, i);
      double* results[lanes] = {};
      std::uint32_t rows[lanes];  // lanes that have ended repeat one that has not
      std::uint32_t any_row = 0;
      for (std::size_t m = 0; m < members; ++m) {
        if (i >= job.entering.lengths[first + m]) continue;
        any_row = rows[m] = job.entering.starts[first + m] + static_cast<std::uint32_t>(i);
        results[m] = job.results + job.windows.places[any_row] * job.result_stride;
      }
      for (std::size_t m = 0; m < lanes; ++m) rows[m] = results[m] ? rows[m] : any_row;
      if (has_suffixes) {
        gather_suffixes(job.windows.skips, rows);
        add_prefix(window_);
      } else if (job.windows.factors) {
        scale_prefix(job.windows.factors, rows);
      }
      solver_.solve_into({has_suffixes || job.windows.factors ? window_ : prefix_}, results,
                         members);
    }
  }

 private:
  [[nodiscard]] Vec* suffix(std::size_t i) const { return suffixes_ + i * size_; }
  [[nodiscard]] SumsView<Vec> view(Vec* record) const {
    return SumsRecord<Vec>{record}.view(basis_);
  }

  void copy(Vec* to, const Vec* from) const {
    for (std::size_t k = 0; k < size_; ++k) to[k] = from[k];
  }

  void gather_suffixes(const std::uint8_t* skips, const std::uint32_t* rows) {
    copy(window_, suffix(skips[rows[0]]));
    for (std::size_t m = 1; m < lanes; ++m) {
      if (skips[rows[m]] == skips[rows[0]]) continue;
      Vec marks{};
      marks[m] = 1;
      const Vec* const own = suffix(skips[rows[m]]);
      for (std::size_t k = 0; k < size_; ++k) window_[k] = marks != 0 ? own[k] : window_[k];
    }
  }

  void scale_prefix(const double* factors, const std::uint32_t* rows) {
    Vec own{};
    for (std::size_t m = 0; m < lanes; ++m) own[m] = factors[rows[m]];
    copy(window_, prefix_);
    scale_weights(view(window_), basis_.target_offset(1), widened(own));
  }

  /// No rows, in the prefix's scalings and units.
  void clear(Vec* record) const {
    for (std::size_t k = 0; k < size_; ++k) record[k] = Vec{};
    view(record).weight_sums->weight_exponent = view(prefix_).weight_sums->weight_exponent;
    for (std::size_t j = 0; j <= basis_.predictors; ++j)
      view(record).scalings[j] = view(prefix_).scalings[j];
  }

  /// Whether the scalings of the rows that all windows hold will do for all of them, so that no sum
  /// need move. Holding 1 / 256 of a window's weight, they cost a linear model at most 8 bits.
  [[nodiscard]] bool can_share_scalings() const {
    if (basis_.degree > 1) return false;
    const SumsView<Vec> shared = view(prefix_);
    Vec weight{};
    Mask<Vec> misfits{};
    const auto inspect = [&](const LaneRows& rows, std::size_t from) {
      for (std::size_t i = from; i < rows.steps; ++i) {
        const Vec share = rows.weight(i) * power_of_two(-shared.weight_sums->weight_exponent);
        weight += share;
        for (std::size_t j = 0; j <= basis_.predictors; ++j) {
          const ScalingOf<Vec>& scaling = shared.scalings[j];
          const VecPair value = rows.value(j, i);
          const Vec distance =
              magnitude((value.hi - scaling.origin.hi) + (value.lo - scaling.origin.lo));
          const Vec size = distance * power_of_two(-scaling.exponent);
          misfits |= rows.weight(i) > 0 && distance != 0 && !(size > 0x1p-100 && size < 0x1p100);
        }
        misfits |= rows.weight(i) > 0 && share < 0x1p-100;
      }
    };
    inspect(leaving_, 0);
    inspect(entering_, 1);
    return !any(misfits || weight > 256 * shared.values[0].hi);
  }

  void add_prefix(Vec* record) {
    if (!shares_scalings_) {
      copy(spare_, prefix_);
      return merge_records(basis_, record, spare_, scratch_);
    }
    SumsRecord<Vec>{record}.rows() += SumsRecord<Vec>{prefix_}.rows();
    SumsRecord<Vec>{record}.dropped() += SumsRecord<Vec>{prefix_}.dropped();
    add_in_same_scalings(basis_, view(record), view(prefix_));
  }

  void add_row(Vec* record, LaneRows& rows, std::size_t i) {
    const SumsRecord<Vec> sums{record};
    if (shares_scalings_)
      return rows.add_to_linear(basis_, i, sums, reinterpret_cast<VecPair*>(scratch_));
    rows.record_of(basis_, i, {spare_});
    // One row's sums are 0 in any unit, and taking the record's saves rescaling them.
    for (std::size_t j = 0; j <= basis_.predictors; ++j) {
      Vec& exponent = view(spare_).scalings[j].exponent;
      exponent = sums.rows() > 0 ? view(record).scalings[j].exponent : exponent;
    }
    merge_records(basis_, record, spare_, scratch_);
  }

  const Monomials& basis_;
  std::size_t size_;
  MemberSolver solver_;
  LaneRows leaving_, entering_;
  Vec *suffixes_, *window_, *prefix_, *spare_, *scratch_;
  bool shares_scalings_ = false;
};

inline void roll(const MemberModel& model, const RollJob& job, void* workspace) {
  Arena arena(workspace);
  Roller roller(arena, model, job.steps);
  for (std::size_t first = 0; first < job.entering.count; first += lanes) roller.run(job, first);
}

inline std::size_t member_bytes(const MemberModel& model, std::size_t rows, std::size_t steps) {
  Arena summing(nullptr);
  const MemberSummer summer(summing, *model.basis, rows);
  Arena rolling(nullptr);  // which covers solving and predicting too
  const Roller roller(rolling, model, steps + 2);
  return greater(summing.used(), rolling.used());
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
