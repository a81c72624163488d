// A strip is a short run of rows expanded into shifted terms, small enough for the L1 cache.
#pragma once

#include "kernels/kernel.hpp"
#include "kernels/vector.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// Vectors per strip. The rounding error of a strip's sums grows with its square.
constexpr std::size_t strip_steps = 32;
constexpr std::size_t strip_rows = strip_steps * lanes;

/// One term or target over a strip. Rows past the end hold 0. The odd size in vectors keeps
/// neighbouring slots out of each other's cache sets.
struct Slot {
  Vec hi[strip_steps];
  Vec lo[strip_steps];
  Vec norm;  ///< per lane, at least sqrt(2 * sum(weight * value^2))
  Vec padding;
  bool has_low;
};

SIGMAFIT_INLINE std::size_t steps_for(std::size_t rows) { return (rows + lanes - 1) / lanes; }

SIGMAFIT_INLINE void set_norm(Slot& slot, const RunningSum& squares) {
  slot.norm = 1.5 * square_root(squares.total());
}

/// Low words that are never written must read as 0.
inline void prepare_slot(Slot& slot, bool has_low, std::size_t steps) {
  slot.has_low = has_low;
  if (has_low) return;
  for (std::size_t i = 0; i < steps; ++i) slot.lo[i] = Vec{};
}

inline void prepare_terms(const Expansion& expansion, Slot* slots) {
  const std::size_t steps = steps_for(lesser(expansion.rows, strip_rows));
  prepare_slot(slots[0], false, steps);
  RunningSum squares;
  for (std::size_t i = 0; i < steps; ++i) {
    slots[0].hi[i] = splat(1);
    squares.add(splat(1));
  }
  set_norm(slots[0], squares);
  for (std::size_t t = 1; t < expansion.term_count; ++t) {
    const Term term = expansion.terms[t];
    prepare_slot(slots[t], term.parent != 0 || !expansion.shifts[term.predictor].exact, steps);
  }
}

inline void shift_column(Column column, const Shift& shift, std::size_t first, std::size_t rows,
                         Slot& slot) {
  const Vec scale = splat(shift.scale);
  const DD origin = shift.origin;
  const VecPair offset = scaled(splat(origin), scale);
  RunningSum squares;
  const auto fill = [&](auto shifted) SIGMAFIT_LAMBDA {
    for_each_vector(rows, [&](std::size_t row, std::size_t count) SIGMAFIT_LAMBDA {
      const Vec hi = shifted(load(column.hi + first + row, count, origin.hi), row, count);
      slot.hi[row / lanes] = hi;
      squares.add(hi, hi);
    });
  };
  const auto keep_low = [&](VecPair value, std::size_t row) SIGMAFIT_LAMBDA {
    slot.lo[row / lanes] = value.lo;
    return value.hi;
  };
  if (shift.exact) {
    fill([&](Vec x, std::size_t, std::size_t)
             SIGMAFIT_LAMBDA { return multiply_add(x, scale, -offset.hi); });
  } else if (column.lo == nullptr && origin.lo == 0) {
    fill([&](Vec x, std::size_t row, std::size_t)
             SIGMAFIT_LAMBDA { return keep_low(two_sum(x * scale, -offset.hi), row); });
  } else {
    static constexpr double zeros[lanes] = {};
    fill([&](Vec x, std::size_t row, std::size_t count) SIGMAFIT_LAMBDA {
      const Vec lo = load(column.lo ? column.lo + first + row : zeros, count, origin.lo);
      return keep_low(difference(scaled(VecPair{x, lo}, scale), offset), row);
    });
  }
  set_norm(slot, squares);
}

inline void multiply_slots(const Slot& a, const Slot& b, std::size_t steps, Slot& product) {
  RunningSum squares;
#pragma GCC unroll 4
  for (std::size_t i = 0; i < steps; ++i) {
    const VecPair leading = two_product(a.hi[i], b.hi[i]);
    product.lo[i] = multiply_add(a.lo[i], b.hi[i], multiply_add(a.hi[i], b.lo[i], leading.lo));
    product.hi[i] = leading.hi;
    squares.add(leading.hi, leading.hi);
  }
  set_norm(product, squares);
}

/// Fills the slots of all terms but the constant, for `rows` rows from `first` on.
inline void expand_terms(const Expansion& expansion, std::size_t first, std::size_t rows,
                         Slot* slots) {
  for (std::size_t t = 1; t < expansion.term_count; ++t) {
    const auto [parent, v] = expansion.terms[t];
    if (parent == 0) {
      shift_column(expansion.predictors[v], expansion.shifts[v], first, rows, slots[t]);
    } else {
      multiply_slots(slots[parent], slots[1 + v], steps_for(rows), slots[t]);
    }
  }
}

/// Writes weight times value, and gives both slots the weighted norm.
inline void weigh_slot(Slot& slot, const double* weights, std::size_t rows, Slot& weighted) {
  RunningSum squares;
  for_each_vector(rows, [&](std::size_t row, std::size_t count) SIGMAFIT_LAMBDA {
    const std::size_t i = row / lanes;
    const Vec weight = load(weights + row, count, 0);
    const VecPair leading = two_product(weight, slot.hi[i]);
    squares.add(leading.hi, slot.hi[i]);
    weighted.lo[i] = multiply_add(weight, slot.lo[i], leading.lo);
    weighted.hi[i] = leading.hi;
  });
  set_norm(slot, squares);
  weighted.norm = slot.norm;
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
