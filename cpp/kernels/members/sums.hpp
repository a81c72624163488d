// Sums the rows of many small members, one per lane, with the strips and merge of any other fit.
#pragma once

#include "kernels/members/lane_rows.hpp"
#include "kernels/sums/merge.hpp"
#include "kernels/sums/products.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// A side with no rows takes the other's scalings, and then adds as zeros.
template <class T>
void merge_records(const Monomials& basis, T* record, T* other, T* workspace) {
  const SumsRecord<T> a{record};
  const SumsRecord<T> b{other};
  a.dropped() += b.dropped();
  const Mask<T> a_is_empty = a.rows() == 0;
  const Mask<T> b_is_empty = b.rows() == 0;
  if (!any(!b_is_empty)) return;
  a.rows() += b.rows();
  if (!any(!a_is_empty)) {
    for (std::size_t i = 2; i < a.size(basis); ++i) record[i] = other[i];
    return;
  }
  if (any(a_is_empty || b_is_empty)) {
    const auto fill = [&](T& mine, T& theirs) {
      mine = a_is_empty ? theirs : mine;
      theirs = b_is_empty ? mine : theirs;
    };
    fill(a.view(basis).weight_sums->weight_exponent, b.view(basis).weight_sums->weight_exponent);
    for (std::size_t i = a.scalings_at; i < a.values_at(basis); ++i) fill(record[i], other[i]);
  }
  merge(basis, a.view(basis), b.view(basis), workspace);
}

class MemberSummer {
 public:
  MemberSummer(Arena& arena, const Monomials& basis, std::size_t most_rows)
      : basis_(basis),
        size_(SumsRecord<Vec>::size(basis)),
        rows_(arena, basis, most_rows),
        slots_(arena.take<Slot>(2 * (basis.term_count + 1))),
        totals_(arena.take<VecPair>(lesser(size_, batch_limit) + lanes)),
        fresh_{arena.take<Vec>(size_ + lanes)},
        stored_(arena.take<Vec>(size_ + lanes)),
        scratch_(arena.take<Vec>(2 * basis.term_count)) {}

  void add(const MemberRows& rows, std::size_t first, double* const* records) {
    const std::size_t members = lesser(lanes, rows.count - first);
    rows_.gather(rows, first);
    rows_.count_rows(basis_, 0, rows_.steps, fresh_);
    for (std::size_t j = 0; j <= basis_.predictors; ++j) {
      fresh_.view(basis_).scalings[j] =
          rows_.has_low(j) ? scaling_of<true>(j) : scaling_of<false>(j);
    }
    sum_products();
    merge_fresh(records + first, members);
  }

  void merge(double* const* records, const double* const* others, std::size_t members) {
    load_records(fresh_.data, others, members, size_);
    merge_fresh(records, members);
  }

 private:
  void merge_fresh(double* const* records, std::size_t members) {
    bool are_new = true;
    for (std::size_t m = 0; m < members; ++m) {
      const SumsRecord<double> record{records[m]};
      are_new = are_new && record.rows() == 0 && record.dropped() == 0;
    }
    if (!are_new) {
      load_records(stored_, records, members, size_);
      merge_records(basis_, fresh_.data, stored_, scratch_);
    }
    store_records(records, members, fresh_.data, size_);
  }

  /// The scaling about the weighted mean, which is measured from the heaviest row.
  template <bool HasLow>
  [[nodiscard]] ScalingOf<Vec> scaling_of(std::size_t column) const {
    VecPair pivot{};
    Vec heaviest{};
    for (std::size_t i = 0; i < rows_.steps && (rows_.weighted || any(heaviest == 0)); ++i) {
      pivot = select(rows_.weight(i) > heaviest, rows_.value<HasLow>(column, i), pivot);
      heaviest = greater(heaviest, rows_.weight(i));
    }
    RunningRange range(HasLow ? Vec{} : pivot.hi);
    Vec sum{};
    Vec weight{};
    for (std::size_t i = 0; i < rows_.steps; ++i) {
      const VecPair value = select(rows_.weight(i) > 0, rows_.value<HasLow>(column, i), pivot);
      const Vec distance =
          HasLow ? (value.hi - pivot.hi) + (value.lo - pivot.lo) : value.hi - pivot.hi;
      range.add(HasLow ? distance : value.hi);
      sum += rows_.weight(i) * distance;
      weight += rows_.weight(i);
    }
    const auto bound = [&](Vec found) { return HasLow ? pivot + widened(found) : widened(found); };
    ScalingOf<Vec> scaling =
        scaling_covering(bound(range.least_by_lane()), bound(range.greatest_by_lane()));
    const Vec offset = sum / weight;
    VecPair mean = pivot + widened(offset * 0 == 0 ? offset : Vec{});
    if (!HasLow) mean.lo = Vec{};
    scaling.origin = clamped(mean, scaling.least, scaling.greatest);
    return scaling;
  }

  template <bool HasLow>
  void shift(std::size_t column, std::size_t first, std::size_t steps, Slot& slot) const {
    const ScalingOf<Vec>& scaling = fresh_.view(basis_).scalings[column];
    const Vec scale = power_of_two(-scaling.exponent);
    const VecPair offset = scaled(scaling.origin, scale);
    Vec squares{};
    for (std::size_t i = 0; i < steps; ++i) {
      const VecPair value = scaled(select(rows_.weight(first + i) > 0,
                                          rows_.value<HasLow>(column, first + i), scaling.origin),
                                   scale);
      const VecPair shifted = HasLow ? difference(value, offset) : two_sum(value.hi, -offset.hi);
      slot.hi[i] = shifted.hi;
      slot.lo[i] = shifted.lo;
      squares = multiply_add(shifted.hi, shifted.hi, squares);
    }
    slot.norm = norm_bound(squares);
  }

  void sum_products() {
    const std::size_t terms = basis_.term_count;
    Slot* const right = slots_;
    Slot* const left = rows_.weighted ? right + terms + 1 : right;
    for (std::size_t j = 0; j < 2 * (terms + 1); ++j) slots_[j].has_low = j > 0;
    for (std::size_t i = 0; i < lesser(rows_.steps, strip_steps); ++i) {
      right[0].hi[i] = splat(1);
      right[0].lo[i] = Vec{};
    }
    right[0].norm = norm_bound(splat(strip_steps));

    // Without weights the first sum is the row count.
    const std::size_t known = rows_.weighted ? 0 : 1;
    VecPair* const values = fresh_.view(basis_).values;
    if (!rows_.weighted) values[0].hi = fresh_.rows();
    ProductJob job{};
    job.expansion.term_count = terms;
    job.ranges = basis_.ranges + known;
    job.range_count = basis_.range_count - known;
    job.target_count = 1;
    Batch batch(job, left, right, totals_);
    Prefetcher idle({}, 0);
    const bool single_batch = basis_.target_offset(1) <= batch_limit;
    if (single_batch) batch.advance();
    for (std::size_t first = 0; first < rows_.steps; first += strip_steps) {
      const std::size_t steps = lesser(strip_steps, rows_.steps - first);
      expand(first, steps, right);
      for (std::size_t j = 0; rows_.weighted && j <= terms; ++j) {
        weigh_slot(right[j], rows_.weights_from(first), steps * lanes, left[j], idle);
      }
      if (single_batch) {
        batch.add_strip(steps, idle);
        continue;
      }
      for (batch.rewind(); batch.advance(); batch.add_totals_by_lane(values + known))
        batch.add_strip(steps, idle);
    }
    if (single_batch) batch.add_totals_by_lane(values + known);
  }

  void expand(std::size_t first, std::size_t steps, Slot* slots) const {
    for (std::size_t j = 0; j <= basis_.predictors; ++j) {
      Slot& slot = slots[j < basis_.predictors ? 1 + j : basis_.term_count];
      rows_.has_low(j) ? shift<true>(j, first, steps, slot) : shift<false>(j, first, steps, slot);
    }
    for (std::size_t t = 1 + basis_.predictors; t < basis_.term_count; ++t) {
      multiply_slots(slots[basis_.terms[t].parent], slots[1 + basis_.terms[t].predictor], steps,
                     slots[t]);
    }
  }

  const Monomials& basis_;
  std::size_t size_;
  LaneRows rows_;
  Slot* slots_;
  VecPair* totals_;
  SumsRecord<Vec> fresh_;
  Vec* stored_;
  Vec* scratch_;
};

inline std::size_t longest_of(const MemberRows& rows) {
  std::uint32_t longest = 0;
  for (std::size_t m = 0; m < rows.count; ++m) longest = greater(longest, rows.lengths[m]);
  return longest;
}

inline void sum_members(const Monomials& basis, const MemberRows& rows, double* const* records,
                        void* workspace) {
  Arena arena(workspace);
  MemberSummer summer(arena, basis, longest_of(rows));
  for (std::size_t first = 0; first < rows.count; first += lanes) summer.add(rows, first, records);
}

inline void merge_members(const Monomials& basis, double* const* records,
                          const double* const* others, std::size_t count, void* workspace) {
  Arena arena(workspace);
  MemberSummer summer(arena, basis, 0);
  for (std::size_t first = 0; first < count; first += lanes)
    summer.merge(records + first, others + first, lesser(lanes, count - first));
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
