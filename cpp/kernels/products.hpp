// Sums of products to about 100 bits, at four operations a product.
//
// An accumulator s starts at a bias of twice the most that its sum can reach, which by
// Cauchy-Schwarz is the product of the two norms. Every s then lies within a factor of two of
// the next, so s - t below is exact, and the second FMA recovers what the first rounded away:
//
//     t = fma(a, b, s);  c += fma(a, b, s - t);  s = t
#pragma once

#include "kernels/strip.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// Products summed in one loop: enough to hide the FMA's latency, few enough for the registers.
constexpr std::size_t group_limit = lanes == 4 ? 5 : 6;
/// Products whose per-lane totals are held at once.
constexpr std::size_t batch_limit = 720;

enum class LowWords : std::uint8_t { none, left, both };

struct Factors {
  const Slot* left;
  const Slot* right;
};

/// Spreads prefetches for the next block evenly over this block's arithmetic.
class Prefetcher {
 public:
  static constexpr std::size_t line = 64;

  Prefetcher(const Upcoming* spans, std::size_t count, std::size_t calls)
      : span_(spans), end_(spans + count) {
    std::size_t bytes = 0;
    for (std::size_t i = 0; i < count; ++i) bytes += spans[i].bytes;
    stride_ = lesser((bytes / (calls * strip_steps * 2) + 8) & ~std::size_t{7}, line);
  }

  /// Where the next loop over a strip starts fetching, twice a step and `stride` apart.
  const char* next(const void* idle) {
    if (span_ != end_ && offset_ >= span_->bytes) {
      ++span_;
      offset_ = 0;
    }
    if (span_ == end_) return static_cast<const char*>(idle);
    const char* start = span_->start + offset_;
    offset_ += strip_steps * 2 * stride_;
    return start;
  }

  [[nodiscard]] std::size_t stride() const { return stride_; }

 private:
  const Upcoming* span_;
  const Upcoming* end_;
  std::size_t offset_ = 0;
  std::size_t stride_;
};

template <std::size_t Count, LowWords Low>
void sum_group(const Factors* factors, std::size_t steps, VecPair* totals, Prefetcher& prefetcher) {
  Vec sums[Count];
  Vec errors[Count];
#pragma GCC unroll 8
  for (std::size_t k = 0; k < Count; ++k) {
    sums[k] = factors[k].left->norm * factors[k].right->norm;
    errors[k] = Vec{};
  }
  const char* ahead = prefetcher.next(factors[0].left);
  const std::size_t stride = prefetcher.stride();
  for (std::size_t i = 0; i < steps; ++i) {
    __builtin_prefetch(ahead, 0, 2);
    __builtin_prefetch(ahead + stride, 0, 2);
    ahead += 2 * stride;
#pragma GCC unroll 8
    for (std::size_t k = 0; k < Count; ++k) {
      const Vec a = factors[k].left->hi[i];
      const Vec b = factors[k].right->hi[i];
      const Vec sum = multiply_add(a, b, sums[k]);
      Vec error;
      if constexpr (has_fma) {
        error = multiply_add(a, b, sums[k] - sum);
      } else {
        const VecPair product = two_product(a, b);
        error = (product.hi + (sums[k] - sum)) + product.lo;
      }
      if constexpr (Low != LowWords::none) error = multiply_add(factors[k].left->lo[i], b, error);
      if constexpr (Low == LowWords::both) error = multiply_add(a, factors[k].right->lo[i], error);
      errors[k] += error;
      sums[k] = sum;
    }
  }
#pragma GCC unroll 8
  for (std::size_t k = 0; k < Count; ++k) {
    const Vec bias = factors[k].left->norm * factors[k].right->norm;
    totals[k] = totals[k] + VecPair{sums[k] - bias, errors[k]};
  }
}

using GroupLoop = void (*)(const Factors*, std::size_t, VecPair*, Prefetcher&);

template <std::size_t Count = group_limit>
GroupLoop group_loop(std::size_t count, LowWords low) {
  if constexpr (Count > 1) {
    if (count < Count) return group_loop<Count - 1>(count, low);
  }
  if (low == LowWords::none) return sum_group<Count, LowWords::none>;
  if (low == LowWords::left) return sum_group<Count, LowWords::left>;
  return sum_group<Count, LowWords::both>;
}

/// Lane i of the result is the sum over the lanes of totals[i].
template <std::size_t Count = lanes>
SIGMAFIT_INLINE VecPair sum_across_lanes(const VecPair* totals) {
  if constexpr (Count == 1) {
    return *totals;
  } else {
    VecPair a = sum_across_lanes<Count / 2>(totals);
    VecPair b = sum_across_lanes<Count / 2>(totals + Count / 2);
    exchange<Count / 2>(a.hi, b.hi);
    exchange<Count / 2>(a.lo, b.lo);
    return a + b;
  }
}

/// Up to `batch_limit` consecutive products of a job, in groups, with their per-lane totals.
class Batch {
 public:
  Batch(const ProductJob& job, const Slot* left, const Slot* right, VecPair* totals)
      : job_(job), left_(left), right_(right), totals_(totals) {}

  void rewind() { run_ = offset_ = first_ = count_ = 0; }

  /// Moves on to the next products. Returns false after the last.
  bool advance() {
    first_ += count_;
    count_ = 0;
    const std::size_t run_count = job_.run_count + 2 * job_.target_count;
    while (run_ < run_count && count_ < batch_limit) {
      const Run run = run_at(run_);
      for (; offset_ < run.count && count_ < batch_limit; ++offset_) {
        factors_[count_++] = {left_ + run.left, right_ + run.right + offset_};
      }
      if (offset_ == run.count) {
        ++run_;
        offset_ = 0;
      }
    }
    for (std::size_t k = 0; k < steps_for(count_) * lanes; ++k) totals_[k] = VecPair{};
    form_groups();
    return count_ > 0;
  }

  void add_strip(std::size_t steps, Prefetcher& prefetcher) const {
    for (std::size_t g = 0; g < group_count_; ++g) {
      const auto [loop, first] = groups_[g];
      loop(factors_ + first, steps, totals_ + first, prefetcher);
    }
  }

  void add_totals_to_job() const {
    DD* sums = job_.sums + first_;
    for (std::size_t k = 0; k < count_; k += lanes) {
      const VecPair totals = sum_across_lanes(totals_ + k);
      for (std::size_t lane = 0; lane < lesser(lanes, count_ - k); ++lane) {
        sums[k + lane] = sums[k + lane] + DD{totals.hi[lane], totals.lo[lane]};
      }
    }
  }

 private:
  struct Group {
    GroupLoop loop;
    std::size_t first;
  };

  [[nodiscard]] Run run_at(std::size_t index) const {
    if (index < job_.run_count) return job_.runs[index];
    index -= job_.run_count;
    const auto terms = static_cast<std::uint32_t>(job_.expansion.term_count);
    const auto target = static_cast<std::uint32_t>(terms + index / 2);
    return index % 2 == 0 ? Run{target, 0, terms} : Run{target, target, 1};
  }

  void form_groups() {
    group_count_ = (count_ + group_limit - 1) / group_limit;
    std::size_t first = 0;
    for (std::size_t g = 0; g < group_count_; ++g) {
      const std::size_t size = static_cast<unsigned>(count_ - first) / unsigned(group_count_ - g);
      LowWords low = LowWords::none;
      for (std::size_t k = first; k < first + size; ++k) {
        if (factors_[k].left->has_low) low = greater(low, LowWords::left);
        if (factors_[k].right->has_low) low = LowWords::both;
      }
      groups_[g] = {group_loop(size, low), first};
      first += size;
    }
  }

  const ProductJob& job_;
  const Slot* left_;
  const Slot* right_;
  VecPair* totals_;
  std::size_t run_ = 0, offset_ = 0;   // the next product to load
  std::size_t first_ = 0, count_ = 0;  // the products loaded
  std::size_t group_count_ = 0;
  Factors factors_[batch_limit];
  Group groups_[batch_limit / group_limit];
};

inline std::size_t workspace_bytes(std::size_t columns, bool weighted, std::size_t products) {
  return columns * (weighted ? 2 : 1) * sizeof(Slot) +
         (lesser(products, batch_limit) + lanes) * sizeof(VecPair);
}

inline void sum_products(const ProductJob& job, void* workspace) {
  const std::size_t rows = job.expansion.rows;
  const std::size_t terms = job.expansion.term_count;
  const std::size_t columns = terms + job.target_count;
  auto* const right = static_cast<Slot*>(workspace);
  Slot* const left = job.weights ? right + columns : right;
  Batch batch(job, left, right, reinterpret_cast<VecPair*>(left + columns));

  prepare_terms(job.expansion, right);
  for (std::size_t k = 0; k < job.target_count; ++k) {
    prepare_slot(right[terms + k], !job.target_shifts[k].exact,
                 steps_for(lesser(rows, strip_rows)));
  }
  if (job.weights) {
    for (std::size_t j = 0; j < columns; ++j) left[j].has_low = true;
  }

  std::size_t products = job.target_count * (terms + 1);
  for (std::size_t r = 0; r < job.run_count; ++r) products += job.runs[r].count;
  const std::size_t loops = (products / group_limit + 1) * (rows / strip_rows + 1);
  Prefetcher prefetcher(job.upcoming, job.upcoming_count, loops);

  // A single batch keeps its totals per lane until the end of the block.
  const bool single_batch = products <= batch_limit;
  if (single_batch) batch.advance();
  for (std::size_t first = 0; first < rows; first += strip_rows) {
    const std::size_t count = lesser(strip_rows, rows - first);
    expand_terms(job.expansion, first, count, right);
    for (std::size_t k = 0; k < job.target_count; ++k) {
      shift_column(job.targets[k], job.target_shifts[k], first, count, right[terms + k]);
    }
    if (job.weights) {
      for (std::size_t j = 0; j < columns; ++j) {
        weigh_slot(right[j], job.weights + first, count, left[j]);
      }
    }
    if (single_batch) {
      batch.add_strip(steps_for(count), prefetcher);
      continue;
    }
    for (batch.rewind(); batch.advance(); batch.add_totals_to_job()) {
      batch.add_strip(steps_for(count), prefetcher);
    }
  }
  if (single_batch) batch.add_totals_to_job();
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
