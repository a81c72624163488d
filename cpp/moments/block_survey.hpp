// The first look at a block, and the scalings in which its columns are summed.
#pragma once

#include <span>

#include "base/buffer.hpp"
#include "pass/block.hpp"

namespace sigmafit {

/// A column's range, and roughly its weighted mean and variance. The variance may have overflowed.
struct Spread {
  DD least, greatest, mean;
  double variance;
};

/// One thread's means of surveying blocks. The findings hold until the next survey.
class BlockSurvey {
 public:
  /// Unless the block is `known_clean`, returns false if it may hold a non-finite value or a
  /// weight that is not positive. It must have rows.
  bool survey(const Block& block, bool known_clean);

  WeightSums<double> weight_sums{};
  double* weights = nullptr;  ///< in the weight_sums's unit; null for none
  double weight = 0;          ///< their sum
  Spread* spreads = nullptr;

 private:
  Buffer<double> scaled_weights_;
  Buffer<Spread> spread_storage_;
};

/// Whether `x - origin` is exact for any float64 in the range.
bool subtracts_exactly(const Spread& spread, double origin);

/// Places a column's scaling, and returns the shift into it. Low words cost half as much again, so
/// a column that is not raised to powers gives up some centring to be rid of them.
Shift place_scaling(const Spread& spread, bool has_low, bool has_powers, Scaling& scaling);

}  // namespace sigmafit
