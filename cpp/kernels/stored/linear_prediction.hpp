// A linear model in the caller's own units, as a biased sum: a few operations a value, which is
// less than memory takes to deliver it.
#pragma once

#include "kernels/stored/column_set.hpp"
#include "kernels/sums/biased_sum.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

inline bool predict_linear(const StoredPredictionJob& job) {
  constexpr std::size_t most_rows = 512;
  constexpr std::size_t cached_values = 2048;
  constexpr std::size_t most_spans = 32;
  const std::size_t count = job.column_count;
  const bool is_by_rows = count > 1 && follows(job.columns[1], job.columns[0]);
  const std::size_t block_rows =
      is_by_rows ? lesser(most_rows, (cached_values / count / lanes + 1) * lanes) : most_rows;
  const double bias = 4 * job.limit * static_cast<double>(count + 1);
  const DD start = two_sum(bias, job.intercept.hi);
  const std::size_t sets = (count + lanes - 1) / lanes;

  Vec largest{};
  BiasedSum sums[most_rows / lanes];
  MemorySpan spans[most_spans];
  for (std::size_t first = 0; first < job.rows; first += block_rows) {
    const std::size_t rows = lesser(block_rows, job.rows - first);
    const std::size_t steps = (rows + lanes - 1) / lanes;
    for (std::size_t i = 0; i < steps; ++i)
      sums[i] = {splat(start.hi), splat(start.lo + job.intercept.lo)};
    // The CPU follows a few whole columns by itself.
    Prefetcher prefetcher(memory_of(job.columns, is_by_rows ? count : 0, first + rows,
                                    lesser(block_rows, job.rows - first - rows), spans, most_spans),
                          sets * steps * lanes);
    for (std::size_t set = 0; set < sets; ++set) {
      const ColumnSet columns(job.columns, count, set);
      const DD* const slopes = job.slopes + set * lanes;
      Fetch fetch = prefetcher.take(steps * lanes);
      const auto add = [&](std::size_t row, auto& square, std::size_t) SIGMAFIT_LAMBDA {
        BiasedSum sum = sums[row / lanes];
        Vec own{};
#pragma GCC unroll 8
        for (std::size_t k = 0; k < lanes; ++k) {
          fetch.step();
          if (k >= columns.size()) continue;
          sum.add<LowWords::left>(splat(slopes[k]), widened(square[k]));
          own = greater(magnitude(square[k] * slopes[k].hi), own);  // which passes over a NaN
        }
        largest = greater(own, largest);
        sums[row / lanes] = sum;
      };
      columns.for_each_square<Across::rows>(first, rows, add);
    }
    if (any(largest > job.limit)) return false;
    for_each_vector(rows, [&](std::size_t row, std::size_t own) SIGMAFIT_LAMBDA {
      store(job.output + first + row, own,
            (sums[row / lanes].sum - bias) + sums[row / lanes].errors);
    });
  }
  return true;
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
