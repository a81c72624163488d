// Exact products of scores that are mostly 0, with Bartlett's weights for rows that are near.
#pragma once

#include "base/vector.hpp"
#include "kernels/scores/entry.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// For `count` dense scores from `first` on.
inline void add_products_with_dense(const SparseProductJob& job, std::size_t first,
                                    std::size_t count) {
  const auto scores_before = [&](std::size_t row, std::size_t distance) SIGMAFIT_LAMBDA {
    return row < distance ? Vec{}
                          : load(job.dense + (row - distance) * job.dense_count + first, count, 0);
  };
  const std::size_t window = job.lags + 1;
  const SparseScore* sparse = job.sparse;
  const SparseScore* const end = sparse + job.sparse_count;
  while (sparse != end && sparse->row < job.lags) ++sparse;
  VecPair slope{};
  VecPair around{};
  for (std::size_t last = 0; last < job.rows; ++last) {
    if (job.lags == 0) {
      around = widened(scores_before(last, 0));
    } else {
      // A triangle's second differences are 0 but at its corners.
      slope = slope + (two_sum(scores_before(last, 0), scores_before(last, 2 * window)) +
                       widened(-2 * scores_before(last, window)));
      around = around + slope;
    }
    if (last < 2 * job.lags) continue;
    const auto add = [&](std::size_t place, double score) SIGMAFIT_LAMBDA {
      double* const words = job.with_dense + 2 * place * job.dense_stride + first;
      VecPair total{load(words), load(words + job.dense_stride)};
      add_term(total, widened(splat(score)), around);
      store(words, total.hi);
      store(words + job.dense_stride, total.lo);
    };
    const std::size_t row = last - job.lags;
    for (std::size_t place = first; place < job.dense_count; ++place)
      add(place, job.dense[row * job.dense_count + place]);
    for (; sparse != end && sparse->row == row; ++sparse) add(sparse->place, sparse->score);
  }
}

inline void add_sparse_pairs(const SparseProductJob& shared_job) {
  const SparseProductJob job = shared_job;
  const auto window = static_cast<double>(job.lags + 1);
  const SparseScore* oldest = job.sparse;
  for (const SparseScore* own = job.sparse; own != job.sparse + job.sparse_count; ++own) {
    if ((own - job.sparse) % 1024 == 0) job.heartbeat();
    const std::uint32_t row = own->row;
    const double score = own->score;
    if (row < job.lags || row + job.lags >= job.rows) continue;
    while (oldest->row + job.lags < row) ++oldest;
    DD* const totals = job.pairs + own->place * job.width;
    const auto add = [&](const SparseScore& other, double weight) SIGMAFIT_LAMBDA {
      const DD factor = two_product(weight, other.score);
      const DD product = two_product(factor.hi, score);
      DD& total = totals[other.place];
      add_loosely(total.hi, total.lo, product.hi, product.lo + factor.lo * score);
    };
    for (const SparseScore* other = oldest; other != own; ++other)
      add(*other, window - (row - other->row));
    add(*own, window / 2);
  }
}

inline void add_sparse_products(const SparseProductJob& job) {
  for (std::size_t first = 0; first < job.dense_count; first += lanes)
    add_products_with_dense(job, first, lesser(lanes, job.dense_count - first));
  add_sparse_pairs(job);
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
