// Moves members' rows and records into vector lanes, one member per lane, and back.
#pragma once

#include "kernels/arena.hpp"
#include "kernels/members/records.hpp"
#include "kernels/scaling.hpp"
#include "kernels/sums/survey.hpp"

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

  [[nodiscard]] bool has_low(std::size_t column) const { return has_low_[column]; }
  [[nodiscard]] SIGMAFIT_INLINE Vec weight(std::size_t i) const { return weights_[i]; }
  [[nodiscard]] const double* weights_from(std::size_t i) const {
    return reinterpret_cast<const double*>(weights_ + i);
  }
  template <bool HasLow>
  [[nodiscard]] SIGMAFIT_INLINE VecPair value(std::size_t column, std::size_t i) const {
    return {hi_[column * stride_ + i], HasLow ? lo_[column * stride_ + i] : Vec{}};
  }

  [[nodiscard]] SIGMAFIT_INLINE VecPair value(std::size_t column, std::size_t i) const {
    return has_low(column) ? value<true>(column, i) : value<false>(column, i);
  }

  /// Starts a record with the counts and weights of rows `first` to `end`, and no sums. Scales
  /// those rows' weights, as the record has them.
  void count_rows(const Monomials& basis, std::size_t first, std::size_t end,
                  SumsRecord<Vec> record) {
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
    WeightSums<Vec>& found = *record.view(basis).weight_sums;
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
    count_rows(basis, i, i + 1, record);
    const SumsView<Vec> sums = record.view(basis);
    sums.values[0].hi = weights_[i];
    for (std::size_t j = 0; j < columns_; ++j) {
      const VecPair at = zero_if(record.rows() == 0, value(j, i));
      sums.scalings[j] = scaling_covering(at, at);
    }
  }

  /// Adds row i to the record of a linear model, in the scalings that it has, and leaves their
  /// ranges as they are. `factors` is room for the constant and each column.
  void add_to_linear(const Monomials& basis, std::size_t i, SumsRecord<Vec> record,
                     VecPair* factors) const {
    const SumsView<Vec> sums = record.view(basis);
    const Mask<Vec> is_usable = weights_[i] > 0;
    const Vec weight = weights_[i] * power_of_two(-sums.weight_sums->weight_exponent);
    record.rows() += is_usable ? splat(1) : Vec{};
    record.dropped() += lacking_[i];
    sums.weight_sums->squared_weights += weight * weight;
    for (std::size_t lane = 0; weighted && needs_logs && lane < lanes; ++lane) {
      if (is_usable[lane]) sums.weight_sums->log_weights[lane] += __builtin_log(weights_[i][lane]);
    }

    factors[0] = widened(splat(1));
    for (std::size_t j = 0; j < columns_; ++j)
      factors[1 + j] = zero_if(!is_usable, locate(sums.scalings[j], value(j, i)));
    VecPair* sum = sums.values;
    for (std::size_t a = 0; a <= columns_; ++a) {
      // The terms make a triangle, and then the target has a whole row.
      const bool is_target = a == columns_;
      const VecPair left = weighted || a == 0 ? factors[a] * widened(weight) : factors[a];
      for (std::size_t b = is_target ? 0 : a; b < columns_ + (is_target ? 1 : 0); ++b, ++sum) {
        *sum = add_product(*sum, left, factors[b]);
      }
    }
  }

  std::size_t steps = 0;
  Vec length{};
  bool weighted = false;
  bool needs_logs = true;  ///< only the likelihood does

 private:
  std::size_t columns_, stride_;
  Vec *hi_, *lo_, *weights_, *lacking_;
  bool* has_low_;
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
