// Sums the rows of many small members, one per lane, with the strips and merge of any other fit.
#pragma once

#include "kernels/member_records.hpp"
#include "kernels/merge.hpp"
#include "kernels/products.hpp"
#include "kernels/survey.hpp"
#include "solve/arena.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// to[i] takes from(lane)[i] for each lane, or `filler` from length(lane) on. Writes whole squares.
template <class From, class Length>
SIGMAFIT_INLINE void gather_lanes(Vec* to, std::size_t count, From from, Length length,
                                  double filler) {
  for (std::size_t i = 0; i < count; i += lanes) {
    Vec square[lanes];
#pragma GCC unroll 8
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      const std::size_t start = lesser<std::size_t>(i, length(lane));
      square[lane] = load_first(from(lane) + start,
                                lesser<std::size_t>(length(lane) - start, lanes), splat(filler));
    }
    transpose(square);
#pragma GCC unroll 8
    for (std::size_t k = 0; k < lanes; ++k) to[i + k] = square[k];
  }
}

/// Records into lanes. Lanes from `members` on repeat the last.
SIGMAFIT_INLINE void load_records(Vec* to, const double* const* records, std::size_t members,
                                  std::size_t size) {
  gather_lanes(
      to, size, [&](std::size_t lane) { return records[lesser(lane, members - 1)]; },
      [&](std::size_t) { return size; }, 0);
}

/// Lanes into those records that are not null.
inline void store_records(double* const* records, std::size_t members, const Vec* from,
                          std::size_t size) {
  // The last square overlaps the one before, since every record is longer than a vector.
  for (std::size_t next = 0; next < size; next += lanes) {
    const std::size_t i = lesser(next, size - lanes);
    Vec square[lanes];
#pragma GCC unroll 8
    for (std::size_t k = 0; k < lanes; ++k) square[k] = from[i + k];
    transpose(square);
#pragma GCC unroll 8
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      if (lane < members && records[lane]) store(records[lane] + i, square[lane]);
    }
  }
}

/// A side with no rows takes the other's frames, and then adds as zeros.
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
    fill(a.view(basis).tally->weight_exponent, b.view(basis).tally->weight_exponent);
    for (std::size_t i = a.frames_at; i < a.values_at(basis); ++i) fill(record[i], other[i]);
  }
  merge(basis, a.view(basis), b.view(basis), workspace);
}

/// A vector's worth of members' rows, a member per lane. A row that is not usable has weight 0.
class LaneRows {
 public:
  LaneRows(Arena& arena, const Monomials& basis, std::size_t most_rows)
      : columns_(basis.predictors + 1),
        stride_(most_rows + lanes),
        hi_(arena.take<Vec>(columns_ * stride_)),
        lo_(arena.take<Vec>(columns_ * stride_)),
        weights_(arena.take<Vec>(stride_)),
        lacking_(arena.take<Vec>(stride_)),
        has_low_(arena.take<bool>(columns_)) {}

  /// Takes the members from `first` on.
  void gather(const MemberRows& rows, std::size_t first) {
    std::size_t starts[lanes];
    std::size_t lengths[lanes];
    steps = 0;
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      const bool exists = first + lane < rows.count;
      starts[lane] = exists ? rows.starts[first + lane] : 0;
      lengths[lane] = exists ? rows.lengths[first + lane] : 0;
      length[lane] = static_cast<double>(lengths[lane]);
      steps = greater(steps, lengths[lane]);
    }
    const auto gather_column = [&](Vec* to, const double* values) SIGMAFIT_LAMBDA {
      gather_lanes(
          to, steps, [&](std::size_t lane) { return values + starts[lane]; },
          [&](std::size_t lane) { return lengths[lane]; }, 0);
    };
    for (std::size_t j = 0; j < columns_; ++j) {
      const Column column = j + 1 < columns_ ? rows.predictors[j] : rows.target;
      gather_column(hi_ + j * stride_, column.hi);
      has_low_[j] = column.lo != nullptr;
      if (column.lo) gather_column(lo_ + j * stride_, column.lo);
    }
    weighted = rows.weights != nullptr;
    if (weighted) gather_column(weights_, rows.weights);
    Vec step{};
    for (std::size_t i = 0; i < steps; ++i, step += 1) {
      const Vec weight = weighted ? weights_[i] : (step < length ? splat(1) : Vec{});
      Vec probe = weight * 0;
      for (std::size_t j = 0; j < columns_; ++j)
        probe = multiply_add(hi_[j * stride_ + i], Vec{}, probe);
      weights_[i] = probe == 0 ? weight : Vec{};
      lacking_[i] = probe == 0 || weight == 0 ? Vec{} : splat(1);
    }
  }

  /// Moves each member's rows so that they end at step `end`, after rows of weight 0.
  void align_to_end(std::size_t end) {
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      const std::size_t gap = end - static_cast<std::size_t>(length[lane]);
      const auto move = [&](Vec* values) {
        for (std::size_t i = end; i-- > 0;) values[i][lane] = i < gap ? 0 : values[i - gap][lane];
      };
      if (gap == 0) continue;
      for (std::size_t j = 0; j < columns_; ++j) {
        move(hi_ + j * stride_);
        if (has_low(j)) move(lo_ + j * stride_);
      }
      move(weights_);
      move(lacking_);
    }
    steps = end;
  }

  [[nodiscard]] bool has_low(std::size_t column) const { return has_low_[column]; }
  [[nodiscard]] SIGMAFIT_INLINE Vec weight(std::size_t i) const { return weights_[i]; }
  [[nodiscard]] const double* weights_from(std::size_t i) const {
    return reinterpret_cast<const double*>(weights_ + i);
  }
  template <bool HasLow>
  [[nodiscard]] SIGMAFIT_INLINE VecPair value(std::size_t column, std::size_t i) const {
    return {hi_[column * stride_ + i], HasLow ? lo_[column * stride_ + i] : Vec{}};
  }

  /// Starts a record with the counts and weights of rows `first` to `end`, and no sums. Scales
  /// those rows' weights, as the record has them.
  void tally(const Monomials& basis, std::size_t first, std::size_t end, SumsRecord<Vec> record) {
    for (std::size_t i = 0; i < record.size(basis); ++i) record.data[i] = Vec{};
    Vec used{};
    Vec dropped{};
    Vec heaviest{};
    for (std::size_t i = first; i < end; ++i) {
      used += weights_[i] > 0 ? splat(1) : Vec{};
      dropped += lacking_[i];
      heaviest = greater(heaviest, weights_[i]);
    }
    record.rows() = used;
    record.dropped() = dropped;
    WeightTally<Vec>& found = *record.view(basis).tally;
    found.squared_weights = used;
    if (!weighted) return;
    const Vec exponent = heaviest > 0 ? clamped(exponent_of(heaviest), -1022, 1022) : Vec{};
    found.weight_exponent = (exponent + 0x1.8p53) - 0x1.8p53;  // rounds to an even number
    found.squared_weights = Vec{};
    LogOfProduct logs;
    for (std::size_t i = first; i < end; ++i) {
      logs.multiply(weights_[i] > 0 ? weights_[i] : splat(1));
      logs.normalize();
      weights_[i] *= power_of_two(-found.weight_exponent);
      found.squared_weights += weights_[i] * weights_[i];
    }
    found.log_weights = logs.by_lane();
  }

  /// The record of row i alone, which is its own origin.
  void record_of(const Monomials& basis, std::size_t i, SumsRecord<Vec> record) {
    tally(basis, i, i + 1, record);
    const SumsView<Vec> sums = record.view(basis);
    sums.values[0].hi = weights_[i];
    for (std::size_t j = 0; j < columns_; ++j) {
      const VecPair at =
          zero_if(record.rows() == 0, has_low(j) ? value<true>(j, i) : value<false>(j, i));
      sums.frames[j] = frame_covering(at, at);
    }
  }

  std::size_t steps = 0;
  Vec length{};
  bool weighted = false;

 private:
  std::size_t columns_, stride_;
  Vec *hi_, *lo_, *weights_, *lacking_;
  bool* has_low_;
};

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
        scratch_(arena.take<Vec>(basis.term_count)) {}

  void add(const MemberRows& rows, std::size_t first, double* const* records) {
    const std::size_t members = lesser(lanes, rows.count - first);
    rows_.gather(rows, first);
    rows_.tally(basis_, 0, rows_.steps, fresh_);
    for (std::size_t j = 0; j <= basis_.predictors; ++j) {
      fresh_.view(basis_).frames[j] = rows_.has_low(j) ? frame_of<true>(j) : frame_of<false>(j);
    }
    sum_products();

    bool are_new = true;
    for (std::size_t m = 0; m < members; ++m) {
      const SumsRecord<double> record{records[first + m]};
      are_new = are_new && record.rows() == 0 && record.dropped() == 0;
    }
    if (!are_new) {
      load_records(stored_, records + first, members, size_);
      merge_records(basis_, fresh_.data, stored_, scratch_);
    }
    store_records(records + first, members, fresh_.data, size_);
  }

 private:
  /// The frame about the weighted mean, which is measured from the heaviest row.
  template <bool HasLow>
  [[nodiscard]] FrameOf<Vec> frame_of(std::size_t column) const {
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
    FrameOf<Vec> frame =
        frame_covering(bound(range.least_by_lane()), bound(range.greatest_by_lane()));
    const Vec offset = sum / weight;
    VecPair mean = pivot + widened(offset * 0 == 0 ? offset : Vec{});
    if (!HasLow) mean.lo = Vec{};
    frame.origin = clamped(mean, frame.least, frame.greatest);
    return frame;
  }

  template <bool HasLow>
  void shift(std::size_t column, std::size_t first, std::size_t steps, Slot& slot) const {
    const FrameOf<Vec>& frame = fresh_.view(basis_).frames[column];
    const Vec scale = power_of_two(-frame.exponent);
    const VecPair offset = scaled(frame.origin, scale);
    Vec squares{};
    for (std::size_t i = 0; i < steps; ++i) {
      const VecPair value = scaled(
          select(rows_.weight(first + i) > 0, rows_.value<HasLow>(column, first + i), frame.origin),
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
    job.runs = basis_.runs + known;
    job.run_count = basis_.run_count - known;
    job.target_count = 1;
    Batch batch(job, left, right, totals_);
    Prefetcher idle(nullptr, 0, 0);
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

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
