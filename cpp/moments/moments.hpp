// Sufficient statistics as a value, with an identity and +.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "moments/sums.hpp"
#include "pass/block.hpp"

namespace sigmafit {

/// Targets that have been missing in the same rows, and so share the predictors' sums.
struct Cohort {
  std::vector<std::uint32_t> targets;  ///< ascending
  Sums sums;
};

/// Every target is in exactly one cohort. Without targets there is one cohort.
struct Moments {
  std::vector<ColumnType> types;  ///< the predictors, then the targets
  std::vector<Cohort> cohorts;    ///< empty only in the identity, `Moments{}`
  bool is_rounded = false;        ///< whether any of the products were; see Precision

  /// The moments of no rows of these columns.
  static Moments none(const Layout& layout, std::shared_ptr<const Basis> basis);

  [[nodiscard]] const Basis& basis() const { return *cohorts.front().sums.basis; }
  [[nodiscard]] std::size_t targets() const { return types.size() - basis().predictors; }

  [[nodiscard]] bool has_rows() const {
    return std::ranges::any_of(cohorts, [](const Cohort& cohort) { return cohort.sums.rows > 0; });
  }

  /// The moments of some predictors, over the same rows.
  [[nodiscard]] Moments select(std::span<const std::uint32_t> predictors) const;

  /// Throws, and changes nothing, if the columns, their quantities or the degrees differ.
  Moments& operator+=(Moments other);

  /// Calls visit(target, its sums, its place among their targets) for every target.
  template <class Visit>
  void for_each_target(Visit visit) const {
    for (const Cohort& cohort : cohorts) {
      for (std::size_t place = 0; place < cohort.targets.size(); ++place) {
        visit(std::size_t{cohort.targets[place]}, cohort.sums, place);
      }
    }
  }
};

}  // namespace sigmafit
