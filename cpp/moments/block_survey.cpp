#include "moments/block_survey.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/dispatch.hpp"
#include "kernels/scaling.hpp"

namespace sigmafit {
namespace {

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

Spread spread_of(const Survey& survey, DD pivot, double weight, bool has_low) {
  const double offset = survey.sum / weight;
  DD mean = pivot + DD{offset, 0};
  if (!std::isfinite(mean.hi)) mean = {survey.least.hi / 2 + survey.greatest.hi / 2, 0};
  if (!has_low) mean.lo = 0;
  return {survey.least, survey.greatest, clamped(mean, survey.least, survey.greatest),
          survey.sum_squares / weight - offset * offset};
}

}  // namespace

bool BlockSurvey::survey(const Block& block, bool known_clean) {
  const Kernel& run = kernel();
  const auto rows = static_cast<double>(block.rows);
  WeightTotals totals{rows, rows, 0, 0};
  double exponent = 0;
  weights = nullptr;
  if (block.weights) {
    const Survey range = run.sums.survey({block.weights, nullptr}, nullptr, block.rows, DD{});
    if (!known_clean && !(std::isfinite(range.sum) && range.least.hi > 0)) return false;
    exponent = 2 * std::trunc(exponent_of(range.greatest.hi) / 2);
    weights = scaled_weights_.reserve(block.rows);
    totals = run.sums.scale_weights(block.weights, block.rows, range.greatest.hi,
                                    power_of_two(-exponent), weights);
  }
  weight_sums = {exponent, totals.sum_squares, totals.sum_logs};
  weight = totals.sum;

  spreads = spread_storage_.reserve(block.columns.size());
  for (std::size_t j = 0; j < block.columns.size(); ++j) {
    const Column column = block.columns[j];
    const DD pivot = pivot_for(block, column, totals.heaviest_row);
    const Survey found = run.sums.survey(column, weights, block.rows, pivot);
    if (!known_clean && !std::isfinite(found.sum)) return false;
    spreads[j] = spread_of(found, pivot, weight, column.lo != nullptr);
  }
  return true;
}

bool subtracts_exactly(const Spread& spread, double origin) {
  return origin == 0 || ((origin > 0) == (spread.least.hi > 0) &&
                         exact_origin(spread.least.hi, spread.greatest.hi, origin) == origin);
}

Shift place_scaling(const Spread& spread, bool has_low, bool has_powers, Scaling& scaling) {
  scaling = scaling_covering(spread.least, spread.greatest);
  scaling.origin = spread.mean;
  const double scale = power_of_two(-scaling.exponent);
  if (has_low) return {scaling.origin, scale, false};

  const double origin = exact_origin(spread.least.hi, spread.greatest.hi, spread.mean.hi);
  const double miss = origin - spread.mean.hi;
  const bool exact = miss == 0 || (!has_powers && std::isfinite(spread.variance) &&
                                   miss * miss < origin_slack * origin_slack * spread.variance);
  if (exact) scaling.origin = {origin, 0};
  return {scaling.origin, scale, exact};
}

}  // namespace sigmafit
