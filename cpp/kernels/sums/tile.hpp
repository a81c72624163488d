// The products of a wide linear model form a triangle. It is cut into tiles whose sums fit in the
// registers, so that each value that is loaded serves several of them.
#pragma once

#include "kernels/sums/strip.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// A slot is a column of a panel: the constant, a predictor or a target. Each lane of a tile adds
/// this many terms before its sum goes into double-double.
constexpr std::size_t panel_steps = 64;
using PanelSlot = SlotOf<panel_steps>;

template <Precision Kept>
struct Tile {
  static constexpr bool is_exact = Kept == Precision::exact;
  static constexpr std::size_t height =
      vector_registers == 32 ? (is_exact ? 4 : 6) : (is_exact ? 2 : 3);
  static constexpr std::size_t width = is_exact ? 2 : 4;
  static constexpr std::size_t size = height * width;
  static_assert(size % lanes == 0);

  /// Calls visit(first left slot, first right slot) for tiles that cover each product of two
  /// terms, of a term and a target, and of a target with itself. Some overlap.
  template <class Visit>
  SIGMAFIT_INLINE static void for_each(const TileJob& job, Visit visit) {
    // The left slots stay in the L1 cache while a band of right ones streams from the L2 cache.
    constexpr std::size_t band = 96;
    const std::size_t slots = 1 + job.predictors + job.targets;
    for (std::size_t first = 0, last = 0; first < slots; first = last) {
      last = slots - first < band * 3 / 2 ? slots : first + band;
      for (std::size_t left = job.share * height; left < last; left += job.shares * height) {
        const std::size_t end = left > job.predictors ? lesser(last, left + height) : last;
        for (std::size_t right = greater(left, first); right < end; right += width) {
          visit(left, right);
        }
      }
    }
  }

  static std::size_t count(const TileJob& job) {
    std::size_t tiles = 0;
    for_each(job, [&](std::size_t, std::size_t) { ++tiles; });
    return tiles;
  }
};

inline void add_rounded_tile(const PanelSlot* left, const PanelSlot* right, std::size_t steps,
                             VecPair* totals, Fetch block, Fetch slots) {
  using Shape = Tile<Precision::rounded>;
  Vec sums[Shape::size] = {};
  for (std::size_t i = 0; i < steps; ++i) {
    block.step<Cache::second>();
    slots.step<Cache::second>();
    Vec held[Shape::height];
#pragma GCC unroll 8
    for (std::size_t a = 0; a < Shape::height; ++a) held[a] = in_register(left[a].hi[i]);
#pragma GCC unroll 8
    for (std::size_t b = 0; b < Shape::width; ++b) {
      const Vec passing = in_register(right[b].hi[i]);
#pragma GCC unroll 8
      for (std::size_t a = 0; a < Shape::height; ++a) {
        sums[a * Shape::width + b] = multiply_add(held[a], passing, sums[a * Shape::width + b]);
      }
    }
  }
#pragma GCC unroll 12
  for (std::size_t k = 0; k < Shape::size / lanes; ++k) {
    const VecPair sum = two_sum(totals[k].hi, sum_across_lanes(sums + k * lanes));
    totals[k] = {sum.hi, totals[k].lo + sum.lo};
  }
}

template <LowWords Low>
void add_exact_tile(const PanelSlot* left, const PanelSlot* right, std::size_t steps,
                    VecPair* totals, Fetch block, Fetch slots) {
  using Shape = Tile<Precision::exact>;
  const auto bias = [&](std::size_t k) SIGMAFIT_LAMBDA {
    return left[k / Shape::width].norm * right[k % Shape::width].norm;
  };
  const auto read = [](const PanelSlot& slot, std::size_t i)
                        SIGMAFIT_LAMBDA { return VecPair{in_register(slot.hi[i]), slot.lo[i]}; };
  BiasedSum sums[Shape::size];
#pragma GCC unroll 8
  for (std::size_t k = 0; k < Shape::size; ++k) sums[k].start(bias(k));
  // Four stretches of a quarter the length err as much as one strip does.
  constexpr std::size_t stretch = strip_steps * strip_steps / panel_steps;
  for (std::size_t first = 0; first < steps; first += stretch) {
    for (std::size_t i = first; i < lesser(first + stretch, steps); ++i) {
      block.step<Cache::second>();
      slots.step<Cache::second>();
      const VecPair held[Shape::width] = {read(right[0], i), read(right[1], i)};
#pragma GCC unroll 4
      for (std::size_t a = 0; a < Shape::height; ++a) {
        const VecPair passing = read(left[a], i);
        sums[a * Shape::width].template add<Low>(passing, held[0]);
        sums[a * Shape::width + 1].template add<Low>(passing, held[1]);
      }
    }
#pragma GCC unroll 8
    for (std::size_t k = 0; k < Shape::size; ++k) sums[k].absorb_errors();
  }
  VecPair by_lane[Shape::size];
#pragma GCC unroll 8
  for (std::size_t k = 0; k < Shape::size; ++k)
    by_lane[k] = {sums[k].sum - bias(k), sums[k].errors};
#pragma GCC unroll 4
  for (std::size_t k = 0; k < Shape::size / lanes; ++k) {
    totals[k] = totals[k] + sum_across_lanes(by_lane + k * lanes);
  }
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
