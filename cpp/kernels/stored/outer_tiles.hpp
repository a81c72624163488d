// Rounded products of a wide linear model, as outer products: one term's value times a vector of
// other columns. Rows that lie together in memory are then never transposed.
#pragma once

#include "kernels/arena.hpp"
#include "kernels/stored/sampled_scaling.hpp"
#include "kernels/sums/tile.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

class OuterTiles {
 public:
  OuterTiles(Arena& arena, const StoredSumsJob& job)
      : job_(job),
        terms_(job.basis->term_count),
        term_sets_(steps_for(terms_)),
        sets_(steps_for(job.column_count)),
        panel_(arena.take<Vec>(lesser(sets_, term_sets_ + band) * panel_stride)),
        totals_(arena.take<VecPair>(totals_before(sets_))),
        scalings_(arena.take<SampledScaling>(sets_)),
        spans_(arena.take<MemorySpan>(most_spans())) {}

  bool run() {
    for (std::size_t k = 0; k < totals_before(sets_); ++k) totals_[k] = VecPair{};
    for (std::size_t set = 0; set < sets_; ++set)
      scalings_[set] = SampledScaling::of(columns(set), job_.rows, Precision::rounded);
    SampledScaling& of_ones = scalings_[ones() / lanes];
    of_ones.origin[ones() % lanes] = 0;

    for (std::size_t first = 0; first < job_.rows; first += panel_rows) {
      const std::size_t rows = lesser(panel_rows, job_.rows - first);
      for (std::size_t begin = 0; begin < sets_; begin = band_end(begin)) {
        if (!fill_band(begin, first, rows)) return false;
        multiply_band(begin, first, rows);
        job_.heartbeat();
      }
    }
    return collect();
  }

 private:
  /// A tile multiplies one set of terms by up to so many sets of columns, which stay in the L1
  /// cache.
  static constexpr std::size_t widest = lanes > 2 ? 3 : vector_registers / 4;
  static constexpr std::size_t panel_rows = (lanes == 8 ? 2 : 3) * panel_steps;
  static constexpr std::size_t panel_stride = panel_rows + 64 / sizeof(Vec);
  /// The panel holds the terms, and so many sets of targets at a time.
  static constexpr std::size_t band = 96 / lanes;

  [[nodiscard]] ColumnSet columns(std::size_t set) const {
    return {job_.columns, job_.column_count, set};
  }
  [[nodiscard]] std::size_t ones() const { return terms_ - 1; }
  [[nodiscard]] std::size_t most_spans() const { return terms_ + 2 * panel_rows; }
  [[nodiscard]] std::size_t band_end(std::size_t begin) const {
    return lesser(sets_, greater(begin, term_sets_) + band);
  }
  [[nodiscard]] Vec* panel_of(std::size_t set) const {
    return panel_ +
           (set < term_sets_ ? set : term_sets_ + (set - term_sets_) % band) * panel_stride;
  }

  /// A set's totals are its products with each term up to its own last column, and its squares.
  [[nodiscard]] std::size_t totals_before(std::size_t set) const {
    const std::size_t within = lesser(set, term_sets_);
    return (within * (within + 1) / 2 + (set - within) * term_sets_) * lanes + set;
  }
  [[nodiscard]] VecPair& squares_of(std::size_t set) const {
    return totals_[totals_before(set + 1) - 1];
  }

  SIGMAFIT_INLINE static void add_to(VecPair& total, Vec part) {
    const VecPair sum = two_sum(total.hi, part);
    total = {sum.hi, total.lo + sum.lo};
  }

  /// Returns whether all values are finite.
  bool fill_band(std::size_t begin, std::size_t first, std::size_t rows) {
    Vec probe{};
    // Few enough rows for the lines that two sets share to stay in the L1 cache.
    for (std::size_t from = 0; from < rows; from += panel_steps) {
      for (std::size_t set = begin; set < band_end(begin); ++set) {
        SampledScaling scaling = scalings_[set];
        const Vec offset = scaling.origin * scaling.scale;
        Vec* const to = panel_of(set) + from;
        RunningSum squares;
        const auto shift = [&](std::size_t row, auto& square, std::size_t count) SIGMAFIT_LAMBDA {
          scaling.cover(square);
#pragma GCC unroll 8
          for (std::size_t k = 0; k < count; ++k) {
            const Vec value = multiply_add(square[k], scaling.scale, -offset);
            squares.add(value, value);
            to[row + k] = value;
          }
        };
        columns(set).for_each_square<Across::columns>(first + from,
                                                      lesser(panel_steps, rows - from), shift);
        scalings_[set] = scaling;
        add_to(squares_of(set), squares.total());
        probe += squares.total() * 0;
      }
    }
    return nan_lanes(probe) == 0;
  }

  /// Calls visit(set of terms, first set of columns, number of those).
  template <class Visit>
  SIGMAFIT_INLINE void for_each_tile(std::size_t begin, Visit visit) const {
    // From the end, so that the narrow strip is the short one.
    for (std::size_t end = band_end(begin); end > begin; end -= lesser(widest, end - begin)) {
      const std::size_t first = end - lesser(widest, end - begin);
      for (std::size_t left = 0; left < lesser(end, term_sets_); ++left)
        visit(left, greater(left, first), end - greater(left, first));
    }
  }

  void multiply_band(std::size_t begin, std::size_t first, std::size_t rows) {
    const bool is_last = band_end(begin) == sets_;
    const std::size_t next = is_last ? 0 : band_end(begin);
    const std::size_t next_row = is_last ? first + rows : first;
    const Upcoming upcoming =
        memory_of(job_.columns + next * lanes,
                  lesser(band_end(next) * lanes, job_.column_count) - next * lanes, next_row,
                  lesser(panel_rows, job_.rows - next_row), spans_, most_spans());
    std::size_t tiles = 0;
    for_each_tile(begin, [&](std::size_t, std::size_t, std::size_t) { ++tiles; });
    Prefetcher prefetcher(upcoming, tiles * rows);
    for_each_tile(begin, [&](std::size_t left, std::size_t right, std::size_t width) {
      add_tile(left, right, width, rows, prefetcher);
    });
  }

  template <std::size_t Width = widest>
  void add_tile(std::size_t left, std::size_t right, std::size_t width, std::size_t rows,
                Prefetcher& prefetcher) {
    if constexpr (Width > 1) {
      if (width < Width) return add_tile<Width - 1>(left, right, width, rows, prefetcher);
    }
    const auto* const terms = reinterpret_cast<const double*>(panel_of(left));
    const Vec* const others = panel_of(right);
    VecPair* totals[Width];
    for (std::size_t b = 0; b < Width; ++b) {
      totals[b] = totals_ + totals_before(right + b) + left * lanes;
      for (std::size_t a = 0; a < lanes; ++a) __builtin_prefetch(totals[b] + a, 1);
    }
    Vec sums[Width * lanes];
#pragma GCC unroll 24
    for (std::size_t k = 0; k < Width * lanes; ++k) sums[k] = Vec{};
    for (std::size_t first = 0; first < rows; first += panel_steps) {
      const std::size_t end = lesser(first + panel_steps, rows);
      Fetch fetch = prefetcher.take(end - first);
      Vec parts[Width * lanes] = {};
#pragma GCC unroll 2
      for (std::size_t i = first; i < end; ++i) {
        fetch.step<Cache::second>();
        Vec held[Width];
#pragma GCC unroll 8
        for (std::size_t b = 0; b < Width; ++b) held[b] = in_register(others[b * panel_stride + i]);
#pragma GCC unroll 8
        for (std::size_t a = 0; a < lanes; ++a) {
          const Vec passing = in_register(splat(terms[i * lanes + a]));
#pragma GCC unroll 8
          for (std::size_t b = 0; b < Width; ++b)
            parts[b * lanes + a] = multiply_add(passing, held[b], parts[b * lanes + a]);
        }
      }
#pragma GCC unroll 24
      for (std::size_t k = 0; k < Width * lanes; ++k) sums[k] = sums[k] + parts[k];
    }
#pragma GCC unroll 24
    for (std::size_t k = 0; k < Width * lanes; ++k) add_to(totals[k / lanes][k % lanes], sums[k]);
  }

  /// The term of a column that is one.
  [[nodiscard]] std::size_t term_of(std::size_t column) const {
    return column == ones() ? 0 : column + 1;
  }

  bool collect() {
    // The panel is free now.
    for (std::size_t set = 0; set < term_sets_; ++set) panel_[set] = scalings_[set].rescaling();
    const auto* const rescalings = reinterpret_cast<const double*>(panel_);
    const VecPair* const of_ones = totals_ + totals_before(ones() / lanes);
    for (std::size_t set = 0; set < sets_; ++set) {
      const SampledScaling& scaling = scalings_[set];
      const VecPair* const totals = totals_ + totals_before(set);
      const Vec sum = set >= ones() / lanes ? totals[ones()].hi : from_lanes([&](std::size_t lane) {
        return of_ones[set * lanes + lane].hi[ones() % lanes];
      });
      const Mask<Vec> misfits = scaling.misfits(sum, squares_of(set).hi,
                                                static_cast<double>(job_.rows), Precision::rounded);
      const ScalingOf<Vec> settled = scaling.settled();
      const Vec rescaling = scaling.rescaling();
      const std::size_t first = set * lanes;
      const std::size_t end = first + columns(set).size();
      for (std::size_t a = 0; a < lesser(terms_, end); ++a) {
        const VecPair total =
            scaled(two_sum(totals[a].hi, totals[a].lo), rescaling * rescalings[a]);
        for (std::size_t b = greater(a, first); b < end; ++b)
          job_.sums[place_of(a, b)] = lane_of(total, b - first);
      }
      const VecPair squares =
          scaled(two_sum(squares_of(set).hi, squares_of(set).lo), rescaling * rescaling);
      for (std::size_t b = first; b < end; ++b) {
        if (b == ones()) continue;
        if (misfits[b - first]) return false;
        job_.scalings[b < ones() ? b : b - 1] = lane_of(settled, b - first);
        if (b >= terms_)
          job_.sums[job_.basis->target_offset(b - terms_) + terms_] = lane_of(squares, b - first);
      }
    }
    return true;
  }

  /// Of the product of columns a <= b, where a is a term.
  [[nodiscard]] SIGMAFIT_INLINE std::size_t place_of(std::size_t a, std::size_t b) const {
    if (b >= terms_) return job_.basis->target_offset(b - terms_) + term_of(a);
    return b == ones() ? term_of(a) : linear_place(terms_, a + 1, b + 1);
  }

  const StoredSumsJob& job_;
  std::size_t terms_, term_sets_, sets_;
  Vec* panel_;
  VecPair* totals_;
  SampledScaling* scalings_;
  MemorySpan* spans_;
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
