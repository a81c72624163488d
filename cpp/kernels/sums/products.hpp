// Sums any list of products over strips, a few products at a time.
#pragma once

#include "kernels/sums/line.hpp"
#include "kernels/sums/strip.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// Products summed in one loop: enough to hide the FMA's latency, few enough for the registers.
constexpr std::size_t group_limit = lanes == 4 ? 5 : 6;
/// Products whose per-lane totals are held at once.
constexpr std::size_t batch_limit = 720;

/// Prefetches in a step of a group, against one in a step of shifting a column.
constexpr std::size_t fetches_per_group = 2;

struct Factors {
  const Slot* left;
  const Slot* right;
};

/// If `Split` is not 0, the products before it share their left factor, and so do the rest.
template <std::size_t Count, LowWords Low, std::size_t Split = 0>
void sum_group(const Factors* factors, std::size_t steps, VecPair* totals, Prefetcher& prefetcher) {
  const auto bias = [&](std::size_t k) { return factors[k].left->norm * factors[k].right->norm; };
  const auto read = [](const Slot* slot, std::size_t row) SIGMAFIT_LAMBDA {
    return VecPair{in_register(at_row(slot->hi, row)), at_row(slot->lo, row)};
  };
  BiasedSum sums[Count];
#pragma GCC unroll 8
  for (std::size_t k = 0; k < Count; ++k) sums[k].start(bias(k));
  Fetch fetch = prefetcher.take(fetches_per_group * steps);
  for (std::size_t row = 0; row < steps * lanes; row += lanes) {
    for (std::size_t i = 0; i < fetches_per_group; ++i) fetch.step();
    VecPair left{};
#pragma GCC unroll 8
    for (std::size_t k = 0; k < Count; ++k) {
      if (Split == 0 || k == 0 || k == Split) left = read(factors[k].left, row);
      sums[k].template add<Low>(left, read(factors[k].right, row));
    }
  }
#pragma GCC unroll 8
  for (std::size_t k = 0; k < Count; ++k) sums[k].finish(bias(k), totals[k]);
}

using GroupLoop = void (*)(const Factors*, std::size_t, VecPair*, Prefetcher&);

template <std::size_t Count, std::size_t Split = Count>
GroupLoop exact_group_loop(std::size_t split) {
  if constexpr (Split > 0) {
    if (split < Split) return exact_group_loop<Count, Split - 1>(split);
  }
  return sum_group<Count, LowWords::none, Split>;
}

/// The fastest loop for these products.
template <std::size_t Count = group_limit>
GroupLoop group_loop(const Factors* factors, std::size_t count) {
  if constexpr (Count > 1) {
    if (count < Count) return group_loop<Count - 1>(factors, count);
  }
  bool left_low = false;
  std::size_t lefts = 1;
  std::size_t split = Count;
  for (std::size_t k = 0; k < Count; ++k) {
    if (factors[k].right->has_low) return sum_group<Count, LowWords::both>;
    left_low = left_low || factors[k].left->has_low;
    if (k > 0 && factors[k].left != factors[k - 1].left) {
      ++lefts;
      split = k;
    }
  }
  return left_low ? sum_group<Count, LowWords::left>
                  : exact_group_loop<Count>(lefts > 2 ? 0 : split);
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
    const std::size_t range_count = job_.range_count + 2 * job_.target_count;
    while (run_ < range_count && count_ < batch_limit) {
      const ProductRange run = run_at(run_);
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

  void add_totals_by_lane(VecPair* sums) const {
    for (std::size_t k = 0; k < count_; ++k) sums[first_ + k] = sums[first_ + k] + totals_[k];
  }

  void add_totals_to_job() const { add_totals(totals_, count_, job_.sums + first_); }

 private:
  struct Group {
    GroupLoop loop;
    std::size_t first;
  };

  [[nodiscard]] ProductRange run_at(std::size_t index) const {
    if (index < job_.range_count) return job_.ranges[index];
    index -= job_.range_count;
    const auto terms = static_cast<std::uint32_t>(job_.expansion.term_count);
    const auto target = static_cast<std::uint32_t>(terms + index / 2);
    return index % 2 == 0 ? ProductRange{target, 0, terms} : ProductRange{target, target, 1};
  }

  void form_groups() {
    group_count_ = (count_ + group_limit - 1) / group_limit;
    std::size_t first = 0;
    for (std::size_t g = 0; g < group_count_; ++g) {
      const std::size_t size = static_cast<unsigned>(count_ - first) / unsigned(group_count_ - g);
      groups_[g] = {group_loop(factors_ + first, size), first};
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
  if (is_plain_line(job)) return sum_line(job);
  const std::size_t rows = job.expansion.rows;
  const std::size_t terms = job.expansion.term_count;
  const std::size_t columns = terms + job.target_count;
  auto* const right = static_cast<Slot*>(workspace);
  Slot* const left = job.weights ? right + columns : right;
  Batch batch(job, left, right, reinterpret_cast<VecPair*>(left + columns));

  prepare_terms(job.expansion, right);
  for (std::size_t k = 0; k < job.target_count; ++k)
    right[terms + k].has_low = !job.target_shifts[k].exact;
  clear_unused_low_words(right, columns, job.weights != nullptr,
                         steps_for(lesser(rows, strip_rows)));
  if (job.weights) {
    for (std::size_t j = 0; j < columns; ++j) left[j].has_low = true;
  }

  std::size_t products = job.target_count * (terms + 1);
  for (std::size_t r = 0; r < job.range_count; ++r) products += job.ranges[r].count;
  const std::size_t fetches = (products + group_limit - 1) / group_limit * fetches_per_group +
                              job.target_count + shifted_columns(job.expansion) +
                              (job.weights ? columns : 0);
  Prefetcher prefetcher(job.upcoming, fetches * steps_for(rows));

  // A single batch keeps its totals per lane until the end of the block.
  const bool single_batch = products <= batch_limit;
  if (single_batch) batch.advance();
  for (std::size_t first = 0; first < rows; first += strip_rows) {
    const std::size_t count = lesser(strip_rows, rows - first);
    expand_terms(job.expansion, first, count, right, prefetcher);
    for (std::size_t k = 0; k < job.target_count; ++k) {
      shift_column(job.targets[k], job.target_shifts[k], first, count, right[terms + k],
                   prefetcher);
    }
    if (job.weights) {
      for (std::size_t j = 0; j < columns; ++j) {
        weigh_slot(right[j], job.weights + first, count, left[j], prefetcher);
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
