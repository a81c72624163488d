// A block's terms in the scalings of sums that are already there.
#pragma once

#include <vector>

#include "moments/sums.hpp"
#include "pass/block.hpp"

namespace sigmafit {

/// For any values, also outside the scaling's range.
inline Shift shift_into(const Scaling& scaling, Column column) {
  return {scaling.origin, power_of_two(-scaling.exponent),
          scaling.origin.hi == 0 && column.lo == nullptr};
}

/// The first `terms` terms. It points into `shifts`.
inline Expansion expansion_of(const Block& block, const Sums& sums, std::size_t terms,
                              std::vector<Shift>& shifts) {
  shifts.resize(sums.basis->predictors);
  for (std::size_t v = 0; v < shifts.size(); ++v)
    shifts[v] = shift_into(sums.scalings[v], block.columns[v]);
  return {block.rows, block.columns.data(), shifts.data(), sums.basis->terms, terms};
}

}  // namespace sigmafit
