// Sums blocks of a wide linear model: a panel of rows at a time is shifted, and then cut into
// tiles.
#pragma once

#include "kernels/arena.hpp"
#include "kernels/monomials.hpp"
#include "kernels/sums/tile.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// A workspace: the totals in the order of the tiles, and one panel.
template <Precision Kept>
class Tiles {
 public:
  using Shape = Tile<Kept>;

  Tiles(Arena& arena, const TileJob& job)
      : job_(job),
        slots_(1 + job.predictors + job.targets),
        tiles_(Shape::count(job)),
        totals_(arena.take<VecPair>(tiles_ * Shape::size / lanes)),
        right_(arena.take<PanelSlot>(slots_ + overhang)),
        left_(Shape::is_exact && job.weights ? arena.take<PanelSlot>(slots_ + overhang) : right_) {}

  void add_block() {
    for (std::size_t k = 0; job_.is_first && k < tiles_ * Shape::size / lanes; ++k) {
      totals_[k] = VecPair{};
    }
    Prefetcher prefetcher(job_.upcoming, (tiles_ + slots_) * steps_for(job_.rows));
    for (std::size_t first = 0; first < job_.rows; first += panel_steps * lanes) {
      const std::size_t rows = lesser(panel_steps * lanes, job_.rows - first);
      fill_panel(first, rows, prefetcher);
      const std::size_t steps = steps_for(rows);
      VecPair* totals = totals_;
      std::size_t turn = 0;
      std::size_t row_of_tiles = 0;
      Shape::for_each(job_, [&](std::size_t left, std::size_t right) SIGMAFIT_LAMBDA {
        if (left != row_of_tiles) turn = 0;
        row_of_tiles = left;
        for (std::size_t k = 0; k < Shape::size / lanes; ++k) {
          __builtin_prefetch(&totals[Shape::size / lanes + k].hi);
          __builtin_prefetch(&totals[Shape::size / lanes + k].lo);
        }
        loop_for(left, right)(left_ + left, right_ + right, steps, totals, prefetcher.take(steps),
                              fetch_ahead(left, turn++));
        totals += Shape::size / lanes;
      });
    }
  }

  void collect(const Monomials& basis, DD* sums) const {
    const std::size_t terms = basis.term_count;
    const VecPair* totals = totals_;
    Shape::for_each(job_, [&](std::size_t left, std::size_t right) SIGMAFIT_LAMBDA {
      DD tile[Shape::size];
      for (std::size_t k = 0; k < Shape::size; k += lanes, ++totals) {
        const VecPair sum = two_sum(totals->hi, totals->lo);
#pragma GCC unroll 8
        for (std::size_t lane = 0; lane < lanes; ++lane)
          tile[k + lane] = {sum.hi[lane], sum.lo[lane]};
      }
      const bool is_inside = left + Shape::height <= right + 1 && right + Shape::width <= terms;
      for (std::size_t a = left; a < left + Shape::height; ++a) {
        const DD* const row = tile + (a - left) * Shape::width;
        if (is_inside) {
          __builtin_memcpy(sums + linear_place(terms, a, right), row, Shape::width * sizeof(DD));
          continue;
        }
        for (std::size_t b = greater(a, right); b < lesser(right + Shape::width, slots_); ++b) {
          if (b < terms) {
            sums[linear_place(terms, a, b)] = row[b - right];
          } else if (a < terms || a == b) {
            sums[basis.target_offset(b - terms) + lesser(a, terms)] = row[b - right];
          }
        }
      }
    });
  }

 private:
  /// Slots of zeros, for the tiles at the edge.
  static constexpr std::size_t overhang =
      (Shape::height > Shape::width ? Shape::height : Shape::width) - 1;

  void fill_panel(std::size_t first, std::size_t rows, Prefetcher& prefetcher) {
    const std::size_t steps = steps_for(rows);
    const double* const weights = job_.weights ? job_.weights + first : nullptr;
    for (std::size_t j = 0; j < slots_ + overhang; ++j) {
      right_[j].has_low = j > 0 && j < slots_ && !job_.shifts[j - 1].exact;
    }
    if (Shape::is_exact)
      clear_unused_low_words(right_, slots_ + overhang, weights != nullptr, steps);

    for (std::size_t i = 0; i < steps; ++i)
      right_[0].hi[i] = ones_in(lesser(lanes, rows - i * lanes));
    right_[0].norm = norm_bound(splat(static_cast<double>(steps)));
    for (std::size_t j = 0; j < slots_; ++j) {
      if (j > 0)
        shift_column(job_.columns[j - 1], job_.shifts[j - 1], first, rows, right_[j], prefetcher);
      if (!weights) continue;
      if constexpr (Shape::is_exact) {
        weigh_slot(right_[j], weights, rows, left_[j], prefetcher);
        left_[j].has_low = true;
      } else {
        for_each_vector(rows, [&](std::size_t row, std::size_t count) SIGMAFIT_LAMBDA {
          at_row(right_[j].hi, row) *= load(weights + row, count, 0);
        });
      }
    }
    for (std::size_t j = slots_; j < slots_ + overhang; ++j) {
      for (std::size_t i = 0; i < steps; ++i) right_[j].hi[i] = left_[j].hi[i] = Vec{};
      for (std::size_t i = 0; left_ != right_ && i < steps; ++i) left_[j].lo[i] = Vec{};
      right_[j].norm = left_[j].norm = Vec{};
      left_[j].has_low = false;
    }
  }

  /// A large panel has left the L2 cache, so each of a row's first tiles fetches a slot of the
  /// next.
  [[nodiscard]] SIGMAFIT_INLINE Fetch fetch_ahead(std::size_t left, std::size_t turn) const {
    const std::size_t slot = left + job_.shares * Shape::height + turn;
    const bool is_wanted = turn < Shape::height && slot < slots_;
    return {reinterpret_cast<const char*>(left_[is_wanted ? slot : left].hi),
            is_wanted ? sizeof(Vec) : 0};
  }

  [[nodiscard]] SIGMAFIT_INLINE auto loop_for(std::size_t left, std::size_t right) const {
    if constexpr (Shape::is_exact) {
      if (right_[right].has_low || right_[right + 1].has_low) return add_exact_tile<LowWords::both>;
      for (std::size_t a = left; a < left + Shape::height; ++a) {
        if (left_[a].has_low) return add_exact_tile<LowWords::left>;
      }
      return add_exact_tile<LowWords::none>;
    } else {
      return add_rounded_tile;
    }
  }

  const TileJob& job_;
  std::size_t slots_, tiles_;
  VecPair* totals_;
  PanelSlot *right_, *left_;
};

/// Lays the workspace out for the job's precision, calls use(tiles), and returns its size.
template <class Use>
SIGMAFIT_INLINE std::size_t with_tiles(const TileJob& job, void* workspace, Use use) {
  Arena arena(workspace);
  if (job.precision == Precision::exact) {
    use(Tiles<Precision::exact>(arena, job));
  } else {
    use(Tiles<Precision::rounded>(arena, job));
  }
  return arena.used();
}

inline std::size_t tile_bytes(const TileJob& job) {
  return with_tiles(job, nullptr, [](auto) {});
}

inline void add_tiles(const TileJob& job, void* workspace) {
  with_tiles(job, workspace, [](auto tiles) { tiles.add_block(); });
}

inline void collect_tiles(const TileJob& job, void* workspace, const Monomials& basis, DD* sums) {
  with_tiles(job, workspace, [&](auto tiles) { tiles.collect(basis, sums); });
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
