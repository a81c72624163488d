#include "block_sums.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/dispatch.hpp"
#include "kernels/frame.hpp"

namespace sigmafit {
namespace {

/// Targets expanded at once, which bounds the workspace.
constexpr std::size_t target_batch = 64;

/// How many standard deviations an origin may lie from the mean in a sum of degree 2. The
/// rounding error of the centred sums grows by 1 + this^2.
constexpr double origin_slack = 3;

/// The origin nearest to `mean` whose subtraction is exact for any float64 in the range.
///
/// For 0 < c <= 2x, x - c is exact up to x = 2c (Sterbenz), and beyond if c is a multiple of
/// x's last bit.
double exact_origin(double least, double greatest, double mean) {
  if (least <= 0 && greatest >= 0) return 0;
  const double near = std::min(std::abs(least), std::abs(greatest));
  const double far = std::max(std::abs(least), std::abs(greatest));
  double origin = std::min(std::abs(mean), 2 * near);
  if (far > 2 * origin) {
    const double last_bit = power_of_two(std::max(exponent_of(far) - 52, -1022.0));
    origin = static_cast<double>(static_cast<std::int64_t>(origin / last_bit)) * last_bit;
  }
  return std::copysign(origin, mean);
}

/// The value from which a column's mean is measured. That of the heaviest row finds the mean
/// exactly even if the row outweighs the rest; 0 is cheaper, and will do where the values are
/// plainly far apart for their size.
DD pivot_for(const Block& block, Column column, std::size_t heaviest_row) {
  const double value = column.hi[heaviest_row];
  if (column.lo) return {value, column.lo[heaviest_row]};
  const bool spread_out = std::abs(value - column.hi[block.rows - 1]) > 0x1p-16 * std::abs(value);
  return {spread_out && !block.weights ? 0 : value, 0};
}

/// Places a column's frame, and returns the shift into it. Low words cost half as much again, so
/// a column that is not raised to powers gives up some centring to be rid of them.
Shift place_frame(const Survey& survey, DD pivot, double weight, bool has_low, bool has_powers,
                  Frame& frame) {
  frame = frame_covering(survey.least, survey.greatest);
  const double scale = power_of_two(-frame.exponent);
  const double offset = survey.sum / weight;
  DD mean = pivot + DD{offset, 0};
  if (!std::isfinite(mean.hi)) mean = {survey.least.hi / 2 + survey.greatest.hi / 2, 0};
  if (!has_low) mean.lo = 0;
  frame.origin = clamped(mean, survey.least, survey.greatest);
  if (has_low) return {frame.origin, scale, false};

  const double origin = exact_origin(survey.least.hi, survey.greatest.hi, frame.origin.hi);
  const double miss = origin - frame.origin.hi;
  const double variance = survey.sum_squares / weight - offset * offset;
  const bool exact = miss == 0 || (!has_powers && std::isfinite(variance) &&
                                   miss * miss < origin_slack * origin_slack * variance);
  if (exact) frame.origin = {origin, 0};
  return {frame.origin, scale, exact};
}

}  // namespace

Sums BlockSummer::sum_clean(const Block& block) {
  return *sum(block, true);  // NOLINT(bugprone-unchecked-optional-access): never empty if clean
}

std::optional<Sums> BlockSummer::sum(const Block& block, bool known_clean) {
  const Kernel& run = kernel();
  const std::size_t predictors = basis_->predictors;
  Sums sums(basis_, block.columns.size() - predictors);
  if (block.rows == 0) return sums;
  sums.rows = block.rows;

  const auto rows = static_cast<double>(block.rows);
  WeightTotals totals{rows, rows, 0, 0};
  double* weights = nullptr;
  if (block.weights) {
    const Survey range = run.survey({block.weights, nullptr}, nullptr, block.rows, DD{});
    if (!known_clean && !(std::isfinite(range.sum) && range.least.hi > 0)) return std::nullopt;
    sums.tally.weight_exponent = 2 * std::trunc(exponent_of(range.greatest.hi) / 2);
    weights = scaled_weights_.reserve(block.rows);
    totals = run.scale_weights(block.weights, block.rows, range.greatest.hi,
                               power_of_two(-sums.tally.weight_exponent), weights);
  }
  sums.tally.squared_weights = totals.sum_squares;
  sums.tally.log_weights = totals.sum_logs;

  Shift* shifts = shifts_.reserve(block.columns.size());
  for (std::size_t j = 0; j < block.columns.size(); ++j) {
    const Column column = block.columns[j];
    const DD pivot = pivot_for(block, column, totals.heaviest_row);
    const Survey survey = run.survey(column, weights, block.rows, pivot);
    if (!known_clean && !std::isfinite(survey.sum)) return std::nullopt;
    shifts[j] = place_frame(survey, pivot, totals.sum, column.lo != nullptr,
                            j < predictors && basis_->degree > 1, sums.frames[j]);
  }
  sum_products(block, shifts, weights, sums);
  return sums;
}

void BlockSummer::sum_products(const Block& block, const Shift* shifts, const double* weights,
                               Sums& sums) {
  const Kernel& run = kernel();
  const std::size_t predictors = basis_->predictors;
  const std::size_t terms = basis_->term_count;
  const std::size_t targets = sums.targets();
  void* workspace = workspace_.reserve(run.workspace_bytes(terms + std::min(targets, target_batch),
                                                           weights != nullptr, sums.values.size()));

  // Without weights the first sum is the row count.
  const std::size_t known = weights ? 0 : 1;
  if (!weights) sums.values[0] = {static_cast<double>(block.rows), 0};
  ProductJob job{
      .expansion = {block.rows, block.columns.data(), shifts, basis_->terms, terms},
      .weights = weights,
      .runs = basis_->runs + known,
      .run_count = basis_->run_count - known,
      .targets = block.columns.data() + predictors,
      .target_shifts = shifts + predictors,
      .target_count = std::min(targets, target_batch),
      .upcoming = block.upcoming.data(),
      .upcoming_count = block.upcoming.size(),
      .sums = sums.values.data() + known,
  };
  run.sum_products(job, workspace);

  job.run_count = job.upcoming_count = 0;
  for (std::size_t first = target_batch; first < targets; first += target_batch) {
    job.targets += target_batch;
    job.target_shifts += target_batch;
    job.target_count = std::min(targets - first, target_batch);
    job.sums = &sums.values[basis_->target_offset(first)];
    run.sum_products(job, workspace);
  }
}

}  // namespace sigmafit
