#include "moments/moments.hpp"

#include <algorithm>
#include <map>
#include <stdexcept>
#include <utility>

#include "base/heartbeat.hpp"

namespace sigmafit {
namespace {

/// Some of a cohort's targets. If that is all of them, the cohort is consumed.
Sums take(Cohort& cohort, const std::vector<std::uint32_t>& targets) {
  if (targets.size() == cohort.targets.size()) return std::move(cohort.sums);
  std::vector<std::uint32_t> places;
  places.reserve(targets.size());
  for (const auto target : targets) {
    const auto place = std::ranges::lower_bound(cohort.targets, target) - cohort.targets.begin();
    places.push_back(static_cast<std::uint32_t>(place));
  }
  const auto& basis = cohort.sums.basis;
  return cohort.sums.select(basis, indices(basis->predictors), places);
}

/// Targets stay together only if they are together on both sides.
std::vector<Cohort> add_cohorts(std::vector<Cohort> left, std::vector<Cohort> right,
                                std::size_t targets) {
  std::vector<std::size_t> right_cohort_of(targets);
  for (std::size_t c = 0; c < right.size(); ++c) {
    for (const auto target : right[c].targets) right_cohort_of[target] = c;
  }
  std::vector<Cohort> cohorts;
  for (Cohort& cohort : left) {
    std::map<std::size_t, std::vector<std::uint32_t>> parts;
    for (const auto target : cohort.targets) parts[right_cohort_of[target]].push_back(target);
    for (auto& [partner, members] : parts) {
      pulse();
      Sums sums = take(cohort, members);
      sums += take(right[partner], members);
      cohorts.push_back({std::move(members), std::move(sums)});
    }
  }
  return cohorts;
}

}  // namespace

Moments Moments::none(const Layout& layout, std::shared_ptr<const Basis> basis) {
  Moments moments{layout.types, {}};
  moments.cohorts.push_back({indices(layout.targets()), Sums(std::move(basis), layout.targets())});
  return moments;
}

Moments Moments::select(std::span<const std::uint32_t> predictors) const {
  const std::size_t available = basis().predictors;
  if (std::ranges::any_of(predictors, [&](auto v) { return v >= available; })) {
    throw std::invalid_argument("not a sub-basis");
  }
  Moments part;
  part.is_rounded = is_rounded;
  for (const auto v : predictors) part.types.push_back(types[v]);
  for (std::size_t k = 0; k < targets(); ++k) part.types.push_back(types[available + k]);
  const auto sub_basis = Basis::of(predictors.size(), basis().degree);
  for (const auto& [members, sums] : cohorts) {
    part.cohorts.push_back({members, sums.select(sub_basis, predictors, indices(members.size()))});
  }
  return part;
}

Moments& Moments::operator+=(Moments other) {
  if (cohorts.empty()) std::swap(*this, other);
  if (other.cohorts.empty()) return *this;
  if (basis().predictors != other.basis().predictors || basis().degree != other.basis().degree ||
      types.size() != other.types.size()) {
    throw std::invalid_argument("moments of different columns cannot be added");
  }
  // Where all rows are missing, a column's type is no more than a guess.
  if (!has_rows()) types = other.types;
  if (other.has_rows()) merge_types(types, other.types);
  is_rounded |= other.is_rounded;
  const auto is_untouched = [](const Moments& moments) {
    const Sums& sums = moments.cohorts[0].sums;
    return moments.cohorts.size() == 1 && sums.rows == 0 && sums.dropped == 0;
  };
  if (is_untouched(*this)) std::swap(cohorts, other.cohorts);
  if (is_untouched(other)) return *this;
  if (cohorts.size() == 1 && other.cohorts.size() == 1) {
    cohorts[0].sums += std::move(other.cohorts[0].sums);
  } else {
    const std::size_t count = targets();
    cohorts = add_cohorts(std::move(cohorts), std::move(other.cohorts), count);
  }
  return *this;
}

}  // namespace sigmafit
