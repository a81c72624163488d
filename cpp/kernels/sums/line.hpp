// The five sums of an unweighted line. They all fit in registers, so the shifted values need not
// pass through a strip, which for so few products would take as long as the arithmetic.
#pragma once

#include "kernels/sums/biased_sum.hpp"
#include "kernels/sums/strip.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

inline bool is_plain_line(const ProductJob& job) {
  return job.expansion.term_count == 2 && job.range_count == 2 && job.target_count == 1 &&
         !job.weights && !job.expansion.predictors[0].lo && !job.targets[0].lo;
}

template <LowWords Low>
void sum_line(const ProductJob& job) {
  constexpr std::size_t count = 5;
  constexpr Words words = Low == LowWords::none ? Words::exact : Words::one;
  const std::size_t rows = job.expansion.rows;
  const Shifter<words> x(job.expansion.predictors[0], job.expansion.shifts[0]);
  const Shifter<words> y(job.targets[0], job.target_shifts[0]);
  // Memory serves two streams at once faster than one after the other.
  const std::size_t half = job.upcoming.count / 2;
  Prefetcher x_prefetcher({job.upcoming.spans, half}, steps_for(rows));
  Prefetcher y_prefetcher({job.upcoming.spans + half, job.upcoming.count - half}, steps_for(rows));

  VecPair totals[(count + lanes - 1) / lanes * lanes] = {};
  BiasedSum sums[count];
  Vec x_squares{};
  Vec y_squares{};
  Fetch x_fetch{};
  Fetch y_fetch{};
  const auto measure = [&](std::size_t row, std::size_t length) SIGMAFIT_LAMBDA {
    const Vec a = x.rounded(row, length);
    const Vec b = y.rounded(row, length);
    x_squares = multiply_add(a, a, x_squares);
    y_squares = multiply_add(b, b, y_squares);
  };
  const auto add = [&](std::size_t row, std::size_t length) SIGMAFIT_LAMBDA {
    const VecPair a = x(row, length);
    const VecPair b = y(row, length);
    sums[0].add<Low>(a);
    sums[1].add<Low>(a, a);
    sums[2].add<Low>(b);
    sums[3].add<Low>(a, b);
    sums[4].add<Low>(b, b);
    x_fetch.step();
    y_fetch.step();
  };
  const auto over_strip = [rows](std::size_t first, auto body) SIGMAFIT_LAMBDA {
    const std::size_t end = lesser(first + strip_rows, rows);
    for (; first + lanes <= end; first += lanes) body(first, lanes);
    if (first < end) body(first, end - first);
  };

  // Each strip's norms are measured while the strip before it is summed.
  over_strip(0, measure);
  for (std::size_t first = 0; first < rows; first += strip_rows) {
    const Vec one = norm_bound(splat(static_cast<double>(strip_steps)));
    const Vec a = norm_bound(x_squares);
    const Vec b = norm_bound(y_squares);
    const Vec biases[count] = {one * a, a * a, one * b, a * b, b * b};
#pragma GCC unroll 5
    for (std::size_t k = 0; k < count; ++k) sums[k].start(biases[k]);
    x_squares = y_squares = Vec{};
    x_fetch = x_prefetcher.take(strip_steps);
    y_fetch = y_prefetcher.take(strip_steps);
    if (first + 2 * strip_rows <= rows) {
      for (std::size_t row = first; row < first + strip_rows; row += lanes) {
        add(row, lanes);
        measure(row + strip_rows, lanes);
      }
    } else {
      over_strip(first, add);
      over_strip(first + strip_rows, measure);
    }
#pragma GCC unroll 5
    for (std::size_t k = 0; k < count; ++k) sums[k].finish(biases[k], totals[k]);
  }
  add_totals(totals, count, job.sums);
}

inline void sum_line(const ProductJob& job) {
  const bool exact = job.expansion.shifts[0].exact && job.target_shifts[0].exact;
  (exact ? sum_line<LowWords::none> : sum_line<LowWords::both>)(job);
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
