#include "fit/linear_form.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/stored/entry.hpp"

namespace sigmafit {

std::optional<LinearForm> LinearForm::of(const Solution& solution) {
  // New rows may lie this much further from 0 than the fitted ones.
  constexpr double headroom = 1024;
  constexpr double most_cancellation = 0x1p16;
  constexpr double most_exponent = 200;
  if (solution.design || solution.panel || solution.model.degree != 1 ||
      solution.outcomes.size() != 1 || solution.terms < 2 ||
      std::ranges::any_of(solution.moments->types, &ColumnType::is_time) ||
      std::ranges::any_of(solution.probes, [](double probe) { return probe != 0; })) {
    return std::nullopt;
  }
  const std::vector<Scaling>& scalings = solution.moments->cohorts[0].sums.scalings;
  const Scaling& target = scalings.back();
  LinearForm form;
  const std::size_t count = solution.terms - 1;
  form.slopes_.resize(2 * count);
  form.intercept_ = target.origin + scaled(solution.shifted[0], power_of_two(target.exponent));
  double largest = 0;
  for (std::size_t v = 0; v < count; ++v) {
    const Scaling& own = scalings[v];
    const DD slope = scaled(solution.shifted[1 + v], power_of_two(target.exponent - own.exponent));
    // A slope of 0 would hide an infinite value, and low words need room below their high ones.
    if (!(std::abs(exponent_of(slope.hi)) < most_exponent &&
          std::abs(own.exponent) < most_exponent))
      return std::nullopt;
    form.slopes_[v] = slope.hi;
    form.slopes_[count + v] = slope.lo;
    form.intercept_ = add_product(form.intercept_, -slope, own.origin);
    largest = std::max(largest, std::abs(slope.hi) * std::max(-own.least.hi, own.greatest.hi));
  }
  largest = std::max(largest, std::abs(form.intercept_.hi));
  if (!(largest < most_cancellation * std::max(-target.least.hi, target.greatest.hi)))
    return std::nullopt;
  form.limit_ = headroom * largest;
  return form;
}

bool LinearForm::predict(const StoredRows& rows, double* output) const {
  const std::size_t count = slopes_.size() / 2;
  return rows.stored.size() == count &&
         kernel().stored.predict({rows.decoded.rows, rows.stored.data(), count, slopes_.data(),
                                  slopes_.data() + count, intercept_, limit_, output});
}

}  // namespace sigmafit
