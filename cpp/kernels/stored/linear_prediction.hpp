// A linear model in the caller's own units, as a biased sum: a few operations a value, which is
// less than memory takes to deliver it.
#pragma once

#include "kernels/stored/column_set.hpp"
#include "kernels/sums/biased_sum.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// Whether no product of these rows exceeds the limit. One that is NaN does not.
inline bool is_within_limit(const StoredPredictionJob& job, std::size_t first, std::size_t rows) {
  Vec largest{};
  for (std::size_t set = 0; set * lanes < job.column_count; ++set) {
    const ColumnSet columns(job.columns, job.column_count, set);
    const Vec slopes = from_lanes([&](std::size_t lane) {
      return lane < columns.size() ? job.slopes[set * lanes + lane].hi : 0;
    });
    const auto inspect = [&](std::size_t, auto& square, std::size_t) SIGMAFIT_LAMBDA {
      for (const Vec row : square) largest = greater(magnitude(row * slopes), largest);
    };
    columns.for_each_square<Across::columns>(first, rows, inspect);
  }
  return !any(largest > job.limit);
}

/// Returns the sum of the squares of the products.
template <std::size_t Count = lanes>
Vec add_columns(const ColumnSet& columns, const DD* slopes, std::size_t first, std::size_t rows,
                BiasedSum* sums, Prefetcher& prefetcher) {
  if constexpr (Count > 1) {
    if (columns.size() < Count)
      return add_columns<Count - 1>(columns, slopes, first, rows, sums, prefetcher);
  }
  VecPair factors[Count];
  for (std::size_t k = 0; k < Count; ++k) factors[k] = splat(slopes[k]);
  Vec squares{};
  Fetch fetch = prefetcher.take(rows / 2);
  const auto add = [&](std::size_t row, auto& square, std::size_t) SIGMAFIT_LAMBDA {
    for (std::size_t k = 0; k < lanes / 2; ++k) fetch.step<Cache::second>();
    BiasedSum sum = sums[row / lanes];
    Vec own{};
#pragma GCC unroll 8
    for (std::size_t k = 0; k < Count; ++k) {
      const Vec before = sum.sum;
      sum.add<LowWords::left>(factors[k], widened(square[k]));
      own = multiply_add(before - sum.sum, before - sum.sum, own);
    }
    squares += own;
    sums[row / lanes] = sum;
  };
  columns.for_each_square<Across::rows>(first, rows, add);
  return squares;
}

inline bool predict_linear(const StoredPredictionJob& job) {
  constexpr std::size_t most_rows = 2048;
  constexpr std::size_t cached_values = 4096;
  constexpr std::size_t most_spans = 128;
  const std::size_t count = job.column_count;
  const bool is_by_rows = count > 1 && follows(job.columns[1], job.columns[0]);
  const std::size_t block_rows =
      is_by_rows ? lesser(most_rows, (cached_values / count / lanes + 4) * lanes) : most_rows;
  const double bias = 4 * job.limit * static_cast<double>(count + 1);
  const DD start = two_sum(bias, job.intercept.hi);
  const std::size_t sets = (count + lanes - 1) / lanes;

  BiasedSum sums[most_rows / lanes];
  MemorySpan spans[most_spans];
  for (std::size_t first = 0; first < job.rows; first += block_rows) {
    const std::size_t rows = lesser(block_rows, job.rows - first);
    for (std::size_t i = 0; i * lanes < rows; ++i)
      sums[i] = {splat(start.hi), splat(start.lo + job.intercept.lo)};
    // The CPU follows a few whole columns by itself.
    Prefetcher prefetcher(memory_of(job.columns, is_by_rows ? count : 0, first + rows,
                                    lesser(block_rows, job.rows - first - rows), spans, most_spans),
                          sets * (rows / 2) + 1);
    Vec squares{};
    for (std::size_t set = 0; set < sets; ++set) {
      squares += add_columns({job.columns, count, set}, job.slopes + set * lanes, first, rows, sums,
                             prefetcher);
    }
    if (any(!(squares <= job.limit * job.limit)) && !is_within_limit(job, first, rows))
      return false;
    for_each_vector(rows, [&](std::size_t row, std::size_t own) SIGMAFIT_LAMBDA {
      store(job.output + first + row, own,
            (sums[row / lanes].sum - bias) + sums[row / lanes].errors);
    });
  }
  return true;
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
