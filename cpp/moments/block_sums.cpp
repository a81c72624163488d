#include "moments/block_sums.hpp"

#include <algorithm>

#include "kernels/dispatch.hpp"

namespace sigmafit {
namespace {

/// Targets expanded at once, which bounds the workspace.
constexpr std::size_t target_batch = 64;

}  // namespace

BlockSummer::BlockSummer(std::shared_ptr<const Basis> basis, Precision precision,
                         std::size_t threads)
    : basis_(std::move(basis)) {
  if (is_tiled(*basis_)) tiles_.emplace(basis_, precision, threads);
}

bool BlockSummer::add(const Block& block, bool known_clean) {
  if (block.rows == 0) return true;
  if (!survey_.survey(block, known_clean)) return false;
  if (!tiles_) {
    close(sum_alone(block));
    return true;
  }
  TileSums& run = *tiles_;
  if (!run.admits(block, survey_)) close(run.take());
  run.add(block, survey_);
  return true;
}

Sums BlockSummer::take(std::size_t targets) {
  if (tiles_ && !tiles_->is_empty()) close(tiles_->take());
  Sums sums = closed_ ? std::move(*closed_) : Sums(basis_, targets);
  closed_.reset();
  return sums;
}

void BlockSummer::close(Sums sums) {
  if (closed_) {
    *closed_ += std::move(sums);
  } else {
    closed_ = std::move(sums);
  }
}

Sums BlockSummer::sum_alone(const Block& block) {
  const std::size_t predictors = basis_->predictors;
  Sums sums(basis_, block.columns.size() - predictors);
  sums.rows = block.rows;
  sums.weight_sums = survey_.weight_sums;
  Shift* shifts = shifts_.reserve(block.columns.size());
  for (std::size_t j = 0; j < block.columns.size(); ++j) {
    shifts[j] = place_scaling(survey_.spreads[j], block.columns[j].lo != nullptr,
                              j < predictors && basis_->degree > 1, sums.scalings[j]);
  }
  sum_products(block, shifts, survey_.weights, sums);
  return sums;
}

void BlockSummer::sum_products(const Block& block, const Shift* shifts, const double* weights,
                               Sums& sums) {
  const Kernel& run = kernel();
  const std::size_t predictors = basis_->predictors;
  const std::size_t terms = basis_->term_count;
  const std::size_t targets = sums.targets();
  void* workspace = workspace_.reserve(run.sums.workspace_bytes(
      terms + std::min(targets, target_batch), weights != nullptr, sums.values.size()));

  // Without weights the first sum is the row count.
  const std::size_t known = weights ? 0 : 1;
  if (!weights) sums.values[0] = {static_cast<double>(block.rows), 0};
  ProductJob job{
      .expansion = {block.rows, block.columns.data(), shifts, basis_->terms, terms},
      .weights = weights,
      .ranges = basis_->ranges + known,
      .range_count = basis_->range_count - known,
      .targets = block.columns.data() + predictors,
      .target_shifts = shifts + predictors,
      .target_count = std::min(targets, target_batch),
      .upcoming = block.upcoming,
      .sums = sums.values.data() + known,
  };
  run.sums.sum_products(job, workspace);

  job.range_count = job.upcoming.count = 0;
  for (std::size_t first = target_batch; first < targets; first += target_batch) {
    job.targets += target_batch;
    job.target_shifts += target_batch;
    job.target_count = std::min(targets - first, target_batch);
    job.sums = &sums.values[basis_->target_offset(first)];
    run.sums.sum_products(job, workspace);
  }
}

}  // namespace sigmafit
