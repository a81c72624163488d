// A strip is a short run of rows expanded into shifted terms, small enough for the L1 cache.
#pragma once

#include "base/vector.hpp"
#include "kernels/sums/biased_sum.hpp"
#include "kernels/sums/entry.hpp"
#include "kernels/sums/prefetch.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// One term or target over a strip. Rows past the end hold 0. The odd size in vectors keeps
/// neighbouring slots out of each other's cache sets.
template <std::size_t Steps>
struct SlotOf {
  Vec hi[Steps];
  Vec lo[Steps];
  Vec norm;  ///< the `norm_bound` of sum(weight * value^2)
  Vec padding;
  bool has_low;
};

using Slot = SlotOf<strip_steps>;

SIGMAFIT_INLINE std::size_t steps_for(std::size_t rows) { return (rows + lanes - 1) / lanes; }

/// The vector that starts at this row of a slot's words.
SIGMAFIT_INLINE Vec& at_row(Vec* words, std::size_t row) {
  return *reinterpret_cast<Vec*>(reinterpret_cast<double*>(words) + row);
}

SIGMAFIT_INLINE Vec at_row(const Vec* words, std::size_t row) {
  return *reinterpret_cast<const Vec*>(reinterpret_cast<const double*>(words) + row);
}

/// Low words that are never written must read as 0, once any slot has some or they are weighed.
template <std::size_t Steps>
void clear_unused_low_words(SlotOf<Steps>* slots, std::size_t count, bool weighted,
                            std::size_t steps) {
  bool are_read = weighted;
  for (std::size_t j = 0; j < count; ++j) are_read = are_read || slots[j].has_low;
  for (std::size_t j = 0; are_read && j < count; ++j) {
    if (slots[j].has_low) continue;
    for (std::size_t i = 0; i < steps; ++i) slots[j].lo[i] = Vec{};
  }
}

inline void prepare_terms(const Expansion& expansion, Slot* slots) {
  const std::size_t steps = steps_for(lesser(expansion.rows, strip_rows));
  slots[0].has_low = false;
  RunningSum squares;
  for (std::size_t i = 0; i < steps; ++i) {
    slots[0].hi[i] = splat(1);
    squares.add(splat(1));
  }
  slots[0].norm = norm_bound(squares.total());
  for (std::size_t t = 1; t < expansion.term_count; ++t) {
    const Term term = expansion.terms[t];
    slots[t].has_low = term.parent != 0 || !expansion.shifts[term.predictor].exact;
  }
}

/// What a shift has to allow for: nothing, a rounded result, or low words in its input too.
enum class Words : std::uint8_t { exact, one, two };

/// Reads a column in shifted coordinates. Rows past the end read as 0.
template <Words Input>
class Shifter {
 public:
  Shifter(Column column, const Shift& shift)
      : column_(column),
        origin_(shift.origin),
        scale_(splat(shift.scale)),
        offset_(scaled(splat(origin_), scale_)) {}

  [[nodiscard]] SIGMAFIT_INLINE Vec rounded(std::size_t row, std::size_t count) const {
    static_assert(Input != Words::two);
    return multiply_add(load(column_.hi + row, count, origin_.hi), scale_, -offset_.hi);
  }

  SIGMAFIT_INLINE VecPair operator()(std::size_t row, std::size_t count) const {
    if constexpr (Input == Words::exact) return widened(rounded(row, count));
    const Vec hi = load(column_.hi + row, count, origin_.hi) * scale_;
    if constexpr (Input == Words::one) return two_sum(hi, -offset_.hi);
    static constexpr double zeros[lanes] = {};
    const Vec lo = load(column_.lo ? column_.lo + row : zeros, count, origin_.lo) * scale_;
    return difference(VecPair{hi, lo}, offset_);
  }

 private:
  Column column_;
  DD origin_;
  Vec scale_;
  VecPair offset_;
};

template <Words Input, std::size_t Steps>
void shift_column_as(Column column, const Shift& shift, std::size_t rows, SlotOf<Steps>& slot,
                     Fetch fetch) {
  const Shifter<Input> shifted(column, shift);
  RunningSum squares;
  for_each_vector(rows, [&](std::size_t row, std::size_t count) SIGMAFIT_LAMBDA {
    const VecPair value = shifted(row, count);
    at_row(slot.hi, row) = value.hi;
    if constexpr (Input != Words::exact) at_row(slot.lo, row) = value.lo;
    squares.add(value.hi, value.hi);
    fetch.step();
  });
  slot.norm = norm_bound(squares.total());
}

template <std::size_t Steps>
void shift_column(Column column, const Shift& shift, std::size_t first, std::size_t rows,
                  SlotOf<Steps>& slot, Prefetcher& prefetcher) {
  const Column part{column.hi + first, column.lo ? column.lo + first : nullptr};
  const Fetch fetch = prefetcher.take(steps_for(rows));
  if (shift.exact) return shift_column_as<Words::exact>(part, shift, rows, slot, fetch);
  if (column.lo || shift.origin.lo != 0)
    return shift_column_as<Words::two>(part, shift, rows, slot, fetch);
  shift_column_as<Words::one>(part, shift, rows, slot, fetch);
}

inline void multiply_slots(const Slot& a, const Slot& b, std::size_t steps, Slot& product) {
  RunningSum squares;
  for_each_vector(steps * lanes, [&](std::size_t row, std::size_t) SIGMAFIT_LAMBDA {
    const VecPair x{at_row(a.hi, row), at_row(a.lo, row)};
    const VecPair y{at_row(b.hi, row), at_row(b.lo, row)};
    const VecPair leading = two_product(x.hi, y.hi);
    at_row(product.lo, row) = multiply_add(x.lo, y.hi, multiply_add(x.hi, y.lo, leading.lo));
    at_row(product.hi, row) = leading.hi;
    squares.add(leading.hi, leading.hi);
  });
  product.norm = norm_bound(squares.total());
}

inline std::size_t shifted_columns(const Expansion& expansion) {
  std::size_t t = 1;
  while (t < expansion.term_count && expansion.terms[t].parent == 0) ++t;
  return t - 1;
}

/// Fills the slots of all terms but the constant, for `rows` rows from `first` on.
inline void expand_terms(const Expansion& expansion, std::size_t first, std::size_t rows,
                         Slot* slots, Prefetcher& prefetcher) {
  for (std::size_t t = 1; t < expansion.term_count; ++t) {
    const auto [parent, v] = expansion.terms[t];
    if (parent == 0) {
      shift_column(expansion.predictors[v], expansion.shifts[v], first, rows, slots[t], prefetcher);
    } else {
      multiply_slots(slots[parent], slots[1 + v], steps_for(rows), slots[t]);
    }
  }
}

/// Writes weight times value, and gives both slots the weighted norm.
template <std::size_t Steps>
void weigh_slot(SlotOf<Steps>& slot, const double* weights, std::size_t rows,
                SlotOf<Steps>& weighted, Prefetcher& prefetcher) {
  Fetch fetch = prefetcher.take(steps_for(rows));
  RunningSum squares;
  for_each_vector(rows, [&](std::size_t row, std::size_t count) SIGMAFIT_LAMBDA {
    const Vec weight = load(weights + row, count, 0);
    const VecPair value{at_row(slot.hi, row), at_row(slot.lo, row)};
    const VecPair leading = two_product(weight, value.hi);
    squares.add(leading.hi, value.hi);
    at_row(weighted.lo, row) = multiply_add(weight, value.lo, leading.lo);
    at_row(weighted.hi, row) = leading.hi;
    fetch.step();
  });
  slot.norm = norm_bound(squares.total());
  weighted.norm = slot.norm;
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
