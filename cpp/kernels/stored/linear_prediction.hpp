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
    const Vec slopes = load(job.slopes + set * lanes, columns.size(), 0);
    const auto inspect = [&](std::size_t, auto& square, std::size_t) SIGMAFIT_LAMBDA {
      for (const Vec row : square) largest = greater(magnitude(row * slopes), largest);
    };
    columns.for_each_square<Across::columns>(first, rows, inspect);
  }
  return !any(largest > job.limit);
}

/// Also adds the square of the product to `squares`.
SIGMAFIT_INLINE void add_watched(BiasedSum& sum, VecPair slope, Vec values, Vec& squares) {
  const Vec before = sum.sum;
  sum.add<LowWords::left>(slope, widened(values));
  squares = multiply_add(before - sum.sum, before - sum.sum, squares);
}

/// A row per lane. Returns the sum of the squares of the products.
template <std::size_t Count = lanes>
Vec add_columns(const ColumnSet& columns, Pair<const double*> slopes, std::size_t first,
                std::size_t rows, BiasedSum* sums, Prefetcher& prefetcher) {
  if constexpr (Count > 1) {
    if (columns.size() < Count)
      return add_columns<Count - 1>(columns, slopes, first, rows, sums, prefetcher);
  }
  VecPair factors[Count];
  for (std::size_t k = 0; k < Count; ++k) factors[k] = splat(DD{slopes.hi[k], slopes.lo[k]});
  Vec squares{};
  Fetch fetch = prefetcher.take(rows / 2);
  const auto add = [&](std::size_t row, auto& square, std::size_t) SIGMAFIT_LAMBDA {
    for (std::size_t k = 0; k < lanes / 2; ++k) fetch.step<Cache::second>();
    BiasedSum sum = sums[row / lanes];
    Vec own{};
#pragma GCC unroll 8
    for (std::size_t k = 0; k < Count; ++k) add_watched(sum, factors[k], square[k], own);
    squares += own;
    sums[row / lanes] = sum;
  };
  columns.for_each_square<Across::rows>(first, rows, add);
  return squares;
}

/// Rows of float64 that are long enough to be read as they lie, a column per lane.
inline bool has_long_rows(const StoredPredictionJob& job) {
  bool is_long = job.column_count >= 3 * lanes && !job.columns[0].is_float32;
  for (std::size_t j = 1; j < job.column_count && is_long; ++j)
    is_long = follows(job.columns[j], job.columns[j - 1]);
  return is_long;
}

/// Adds up to `lanes` such rows to `sum`, and returns as `add_columns` does.
inline Vec add_long_rows(const StoredPredictionJob& job, std::size_t first, double bias,
                         BiasedSum& sum) {
  constexpr std::size_t together = lanes < 4 ? lanes : 4;
  constexpr std::size_t bytes_ahead = 1024;
  const std::size_t count = job.column_count;
  const std::size_t rows_ahead = (bytes_ahead / sizeof(double) / count / together + 1) * together;
  Vec highs[lanes];
  Vec errors[lanes];
  Vec squares[together] = {};
  for (std::size_t top = 0; top < lanes; top += together) {
    const double* rows[together];
    BiasedSum own[together];
    for (std::size_t r = 0; r < together; ++r) {
      const std::size_t row = lesser(first + top + r, job.rows - 1);
      rows[r] = reinterpret_cast<const double*>(address_of(job.columns[0], row));
      own[r].start(splat(bias));
    }
    Fetch fetch{address_of(job.columns[0], lesser(first + top + rows_ahead, job.rows - 1)),
                together * sizeof(Vec) / (lanes / 2)};
    const auto add = [&](std::size_t j, std::size_t size) SIGMAFIT_LAMBDA {
      for (std::size_t k = 0; k < lanes / 2; ++k) fetch.step();
      const VecPair slope{load(job.slopes + j, size, 0), load(job.low_words + j, size, 0)};
#pragma GCC unroll 4
      for (std::size_t r = 0; r < together; ++r)
        add_watched(own[r], slope, load(rows[r] + j, size, 0), squares[r]);
    };
    std::size_t j = 0;
    for (; j + lanes <= count; j += lanes) add(j, lanes);
    if (j < count) add(j, count - j);
    for (std::size_t r = 0; r < together; ++r) {
      highs[top + r] = own[r].sum - bias;
      errors[top + r] = own[r].errors;
    }
  }
  // The high words are multiples of the bias's last bit, so their sum is exact.
  sum.add<LowWords::left>({sum_across_lanes(highs), sum_across_lanes(errors)});
  for (std::size_t r = 1; r < together; ++r) squares[0] += squares[r];
  return squares[0];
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
  const bool are_long = has_long_rows(job);

  BiasedSum sums[most_rows / lanes];
  MemorySpan spans[most_spans];
  for (std::size_t first = 0; first < job.rows; first += block_rows) {
    const std::size_t rows = lesser(block_rows, job.rows - first);
    for (std::size_t i = 0; i * lanes < rows; ++i)
      sums[i] = {splat(start.hi), splat(start.lo + job.intercept.lo)};
    Vec squares{};
    if (are_long) {
      for (std::size_t i = 0; i * lanes < rows; ++i)
        squares += add_long_rows(job, first + i * lanes, bias, sums[i]);
    } else {
      // The CPU follows a few whole columns by itself.
      Prefetcher prefetcher(
          memory_of(job.columns, is_by_rows ? count : 0, first + rows,
                    lesser(block_rows, job.rows - first - rows), spans, most_spans),
          steps_for(count) * (rows / 2) + 1);
      for (std::size_t set = 0; set * lanes < count; ++set) {
        squares += add_columns({job.columns, count, set},
                               {job.slopes + set * lanes, job.low_words + set * lanes}, first, rows,
                               sums, prefetcher);
      }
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
