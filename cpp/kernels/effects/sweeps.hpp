// Products with the matrix of the dummies, taken over the links between levels.
#pragma once

#include "kernels/effects/entry.hpp"
#include "kernels/formula/sparse.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

constexpr std::size_t part_lanes = sizeof(ShortVec) / sizeof(double);
using ShortPair = Pair<ShortVec>;

SIGMAFIT_INLINE void store_part(double* to, ShortVec value) {
  __builtin_memcpy(to, &value, sizeof value);
}
SIGMAFIT_INLINE ShortPair load_pair(const double* hi, std::size_t stride) {
  return {load<ShortVec>(hi), load<ShortVec>(hi + stride)};
}
SIGMAFIT_INLINE void store_pair(double* hi, std::size_t stride, ShortPair value) {
  store_part(hi, value.hi);
  store_part(hi + stride, value.lo);
}
SIGMAFIT_INLINE ShortPair spread(DD x) { return {x.hi - ShortVec{}, x.lo - ShortVec{}}; }

SIGMAFIT_INLINE void add_loosely(ShortPair& total, ShortPair more) {
  add_loosely(total.hi, total.lo, more.hi, more.lo);
}
SIGMAFIT_INLINE void add_to_cell(double* hi, std::size_t stride, ShortPair more) {
  ShortPair total = load_pair(hi, stride);
  add_loosely(total, more);
  store_pair(hi, stride, total);
}

SIGMAFIT_INLINE double weight_of(const LinkTable& table, std::size_t link) {
  return table.weights ? table.weights[link].hi : table.links[link].rows;
}

/// A link's weight times some lanes. Most links of a large table are one row of weight 1.
SIGMAFIT_INLINE ShortPair weighted(const LinkTable& table, std::size_t link, ShortPair x) {
  if (table.weights) return loose_product(spread(table.weights[link]), x);
  if (table.links[link].rows == 1) return x;
  const ShortVec rows = static_cast<double>(table.links[link].rows) - ShortVec{};
  const ShortPair product = two_product(rows, x.hi);
  return {product.hi, product.lo + rows * x.lo};
}

template <std::size_t Parts>
struct Lanes {
  static constexpr std::size_t parts = Parts;
};

/// Calls body(Lanes, first lane) for eight lanes at a time, and for the last four.
template <class Body>
SIGMAFIT_INLINE void for_each_eight(std::size_t stride, Body body) {
  std::size_t m = 0;
  for (; m + 8 <= stride; m += 8) body(Lanes<8 / part_lanes>{}, m);
  if (m < stride) body(Lanes<4 / part_lanes>{}, m);
}

/// Calls body(part, its first lane).
template <std::size_t Parts, class Body>
SIGMAFIT_INLINE void for_each_part(Body body) {
#pragma GCC unroll 4
  for (std::size_t p = 0; p < Parts; ++p) body(p, p * part_lanes);
}

/// Each factor's values are taken from that of the level's first link. So the rounding follows
/// their differences, which along a long chain are far smaller than they are.
template <std::size_t Parts>
SIGMAFIT_INLINE void multiply_level(const SweepJob& job, std::size_t level, std::size_t lane) {
  const std::size_t stride = job.stride;
  ShortVec firsts[max_absorbed][Parts];
  ShortVec means[max_absorbed][Parts];
  for (std::size_t t = 0; t < job.table_count; ++t) {
    const LinkTable table = job.tables[t];
    const double* const input = job.input + table.other * stride + lane;
    const std::size_t begin = table.starts[level];
    ShortVec first[Parts];
    ShortVec sum[Parts] = {};
    double total = weight_of(table, begin);
    for_each_part<Parts>([&](std::size_t p, std::size_t m) SIGMAFIT_LAMBDA {
      first[p] = load<ShortVec>(input + table.links[begin].level * stride + m);
    });
    for (std::size_t link = begin + 1; link < table.starts[level + 1]; ++link) {
      const double weight = weight_of(table, link);
      const double* const x = input + table.links[link].level * stride;
      total += weight;
      for_each_part<Parts>([&](std::size_t p, std::size_t m) SIGMAFIT_LAMBDA {
        sum[p] += weight * (load<ShortVec>(x + m) - first[p]);
      });
    }
    const double share = total > 0 ? 1 / total : 0;
    for_each_part<Parts>([&](std::size_t p, std::size_t) SIGMAFIT_LAMBDA {
      firsts[t][p] = first[p];
      means[t][p] = sum[p] * share;
    });
  }
  for (std::size_t t = 0; t < job.table_count; ++t) {
    const LinkTable table = job.tables[t];
    ShortVec first[Parts];
    ShortVec mean[Parts];
    for_each_part<Parts>([&](std::size_t p, std::size_t) SIGMAFIT_LAMBDA {
      first[p] = firsts[t][p];
      mean[p] = means[t][p];
      for (std::size_t s = 0; s < job.table_count; ++s)
        mean[p] += s == t ? ShortVec{} : firsts[s][p] + means[s][p];
    });
    const double* const input = job.input + table.other * stride + lane;
    double* const output = job.output + table.other * stride + lane;
    const std::size_t end = table.starts[level + 1];
    for (std::size_t link = table.starts[level]; link < end; ++link) {
      const double weight = weight_of(table, link);
      const std::size_t place = table.links[link].level * stride;
      for_each_part<Parts>([&](std::size_t p, std::size_t m) SIGMAFIT_LAMBDA {
        const ShortVec left = (load<ShortVec>(input + place + m) - first[p]) - mean[p];
        store_part(output + place + m, load<ShortVec>(output + place + m) + weight * left);
      });
    }
  }
}

inline void multiply_eliminated(const SweepJob& job) {
  const std::uint64_t* const starts = job.tables[0].starts;
  for (std::size_t level = job.first; level < job.end; ++level) {
    if (starts[level + 1] - starts[level] < (job.table_count == 1 ? 2 : 1)) continue;
    for_each_eight(job.stride, [&](auto run, std::size_t lane) SIGMAFIT_LAMBDA {
      multiply_level<run.parts>(job, level, lane);
    });
  }
}

inline void multiply_coupled(const SweepJob& job) {
  const LinkTable table = job.tables[0];
  for (std::size_t level = job.first; level < job.end; ++level) {
    const std::size_t own = (table.own + level) * job.stride;
    for (std::size_t m = 0; m < job.stride; m += part_lanes) {
      const ShortVec x = load<ShortVec>(job.input + own + m);
      ShortVec sum = load<ShortVec>(job.output + own + m);
      for (std::size_t link = table.starts[level]; link < table.starts[level + 1]; ++link) {
        const double weight = weight_of(table, link);
        const std::size_t place = (table.other + table.links[link].level) * job.stride + m;
        sum += weight * load<ShortVec>(job.input + place);
        store_part(job.output + place, load<ShortVec>(job.output + place) + weight * x);
      }
      store_part(job.output + own + m, sum);
    }
  }
}

/// Adds the input's cells at a level's links, weighted, to `sum`.
template <std::size_t Parts>
SIGMAFIT_INLINE void gather(const SweepJob& job, const LinkTable table, std::size_t level,
                            std::size_t lane, ShortPair* sum) {
  const std::size_t stride = job.stride;
  for (std::size_t link = table.starts[level]; link < table.starts[level + 1]; ++link) {
    const double* const cell = job.input + 2 * stride * (table.other + table.links[link].level);
    for_each_part<Parts>([&](std::size_t p, std::size_t m) SIGMAFIT_LAMBDA {
      add_loosely(sum[p], weighted(table, link, load_pair(cell + lane + m, stride)));
    });
  }
}

/// Adds `x`, weighted, to the output's cells at a level's links.
template <std::size_t Parts>
SIGMAFIT_INLINE void scatter(const SweepJob& job, const LinkTable table, std::size_t level,
                             std::size_t lane, const ShortPair* x) {
  const std::size_t stride = job.stride;
  const std::size_t end = table.starts[level + 1];
  for (std::size_t link = table.starts[level]; link < end; ++link) {
    double* const cell = job.output + 2 * stride * (table.other + table.links[link].level);
    for_each_part<Parts>([&](std::size_t p, std::size_t m) SIGMAFIT_LAMBDA {
      add_to_cell(cell + lane + m, stride, weighted(table, link, x[p]));
    });
  }
}

/// A null input is 0.
inline void settle_eliminated(const SweepJob& job, const double* sums, double* effects,
                              double* explained) {
  const std::size_t stride = job.stride;
  for (std::size_t level = job.first; level < job.end; ++level) {
    const double* const cell = sums + 2 * stride * level;
    const DD weight = two_sum(cell[0], cell[stride]);
    if (!(weight.hi > 0x1p-900)) continue;
    const ShortPair share = spread(widened(1.0) / weight);
    for_each_eight(stride, [&](auto run, std::size_t lane) SIGMAFIT_LAMBDA {
      ShortPair x[run.parts] = {};
      for (std::size_t t = 0; job.input && t < job.table_count; ++t)
        gather<run.parts>(job, job.tables[t], level, lane, x);
      for_each_part<run.parts>([&](std::size_t p, std::size_t m) SIGMAFIT_LAMBDA {
        const ShortPair sum = load_pair(cell + lane + m, stride);
        add_loosely(x[p], -sum);
        x[p] = -two_sum(x[p].hi, x[p].lo) * share;
        store_pair(effects + 2 * stride * level + lane + m, stride, x[p]);
        store_part(explained + lane + m, load<ShortVec>(explained + lane + m) + sum.hi * x[p].hi);
      });
      for (std::size_t t = 0; t < job.table_count; ++t)
        scatter<run.parts>(job, job.tables[t], level, lane, x);
    });
  }
}

inline void settle_coupled(const SweepJob& job) {
  const std::size_t stride = job.stride;
  for (std::size_t level = job.first; level < job.end; ++level) {
    for_each_eight(stride, [&](auto run, std::size_t lane) SIGMAFIT_LAMBDA {
      const std::size_t own = 2 * stride * (job.tables[0].own + level) + lane;
      ShortPair x[run.parts] = {};
      gather<run.parts>(job, job.tables[0], level, lane, x);
      for_each_part<run.parts>([&](std::size_t p, std::size_t m) SIGMAFIT_LAMBDA {
        add_to_cell(job.output + own + m, stride, x[p]);
        x[p] = load_pair(job.input + own + m, stride);
      });
      scatter<run.parts>(job, job.tables[0], level, lane, x);
    });
  }
}

inline void add_cell_products(const double* left, const double* right, std::size_t cells,
                              std::size_t width, double* products) {
  const std::size_t stride = tally_stride(width);
  // So many cells stay in the L1 cache, and their low words cannot grow far.
  constexpr std::size_t strip = 32;
  for (std::size_t first = 0; first < cells; first += strip) {
    const std::size_t end = lesser(first + strip, cells);
    for (std::size_t i = 1; i < width; ++i) {
      for (std::size_t m = i / 4 * 4; m < stride; m += part_lanes) {
        ShortPair sum{};
        for (std::size_t cell = first; cell < end; ++cell) {
          const double* const own = left + 2 * stride * cell + i;
          add_loosely(sum, loose_product(spread({own[0], own[stride]}),
                                         load_pair(right + 2 * stride * cell + m, stride)));
        }
        double* const total = products + 2 * stride * i + m;
        add_loosely(sum, load_pair(total, stride));
        store_pair(total, stride, two_sum(sum.hi, sum.lo));
      }
    }
  }
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
