#include "moments/decay.hpp"

#include <cmath>
#include <numbers>
#include <stdexcept>

#include "kernels/scaling.hpp"

namespace sigmafit {
namespace {

/// A change of the weights, as one of their sums and one of their unit, which keeps the sums from
/// ever underflowing.
struct Shrinkage {
  /// By `factor * 2^exponent`, as far as the unit's exponent stays above `least`.
  Shrinkage(SumsView<const double> sums, DD factor, double exponent, double least) {
    shift = 2 * std::floor((exponent_of(sums.values[0].hi * factor.hi) + exponent) / 2);
    shift = std::min(shift, 0.0);
    multiplier = scaled(factor, power_of_two(exponent - shift));
    shift = std::max(shift, least - sums.weight_sums->weight_exponent);
  }

  [[nodiscard]] double whole() const { return times_power_of_two(multiplier.hi, shift); }

  void apply(const Basis& basis, SumsView<double> sums) const {
    scale_weights(sums, basis.target_offset(sums.targets), multiplier);
    sums.weight_sums->weight_exponent += shift;
  }

  void apply(CellSums& sums) const {
    for (std::size_t cell = 0; cell < sums.cells(); ++cell) {
      for (std::size_t m = 0; m < sums.products()->size(); ++m)
        sums.set(cell, m, sums.at(cell, m) * multiplier);
    }
  }

  DD multiplier{};
  double shift = 0;
};

Shrinkage shrinkage_of(const Sums& sums, double factor) {
  if (!(factor > 0 && factor <= 1)) throw std::invalid_argument("expected a factor up to 1");
  int exponent = 0;
  const double fraction = sums.rows == 0 ? 1 : std::frexp(factor, &exponent);
  Shrinkage found(sums.view(), widened(fraction), exponent, -1022);
  if (sums.rows == 0) found.shift = 0;
  return found;
}

/// Units cover a column's range, so a long-forgotten spike would make later sums underflow. This
/// narrows the range to the rows that still matter, and the next merge adopts it.
void narrow(const Basis& basis, SumsView<double> sums, std::size_t column) {
  const bool is_target = column == basis.predictors;
  std::size_t power = 0;
  for (std::size_t d = 0; !is_target && d < basis.degree; ++d) power = basis.times(power, column);
  const std::size_t highest = is_target ? basis.column_square(column) : basis.product(power, power);
  const double smallness = -exponent_of(sums.values[highest].hi / sums.values[0].hi);
  if (smallness < 200) return;
  const double bits = (smallness - 100) / static_cast<double>(is_target ? 2 : 2 * basis.degree);
  Scaling& scaling = sums.scalings[column];
  const DD reach = widened(std::max(power_of_two(scaling.exponent - std::floor(bits)),
                                    std::abs(scaling.origin.hi) * 0x1p-100));
  if (scaling.least < scaling.origin - reach) scaling.least = scaling.origin - reach;
  if (scaling.origin + reach < scaling.greatest) scaling.greatest = scaling.origin + reach;
}

}  // namespace

void forget(const Basis& basis, SumsView<double> sums, double halflives) {
  const double whole = std::floor(std::min(halflives, 1e4));
  // In two words, the factor's error is small beside its distance from 1, and does not build up.
  const DD factor = two_sum(1.0, std::expm1(std::max(whole - halflives, -1.0) * std::numbers::ln2));
  Shrinkage({1, sums.weight_sums, sums.scalings, sums.values}, factor, -whole, -4000)
      .apply(basis, sums);
  // Subnormal numbers would never round to 0, and are slow.
  for (DD& value : std::span(sums.values, basis.target_offset(1))) {
    if (std::abs(value.lo) < 0x1p-1020) value = {std::abs(value.hi) < 0x1p-1020 ? 0 : value.hi, 0};
  }
  for (std::size_t column = 0; column <= basis.predictors; ++column) narrow(basis, sums, column);
}

Moments decayed(Moments moments, double factor) {
  for (auto& [targets, sums] : moments.cohorts) {
    const Shrinkage shrinkage = shrinkage_of(sums, factor);
    shrinkage.apply(*sums.basis,
                    {targets.size(), &sums.weight_sums, sums.scalings.data(), sums.values.data()});
    sums.weight_sums.log_weights += static_cast<double>(sums.rows) * std::log(factor);
  }
  return moments;
}

TermSums decayed(TermSums sums, double factor) {
  sums.moments->for_each_target([&](std::size_t target, const Sums& own, std::size_t) {
    if (sums.targets.empty()) return;
    const Shrinkage shrinkage = shrinkage_of(own, factor);
    for (Tally& table : sums.targets[target].tables) shrinkage.apply(table.sums);
    sums.targets[target].scalings.weight_exponent += shrinkage.shift;
  });
  sums.moments = std::make_shared<Moments>(decayed(*sums.moments, factor));
  return sums;
}

PanelSums decayed(PanelSums sums, double factor) {
  const std::vector<std::size_t> sizes = sums.sizes();
  for (std::size_t c = 0; c < sums.panels.size(); ++c) {
    Panel& panel = sums.panels[c];
    const Shrinkage shrinkage = shrinkage_of(sums.moments->cohorts[c].sums, factor);
    for (CellSums& own : panel.sums) shrinkage.apply(own);
    panel.scalings.weight_exponent += shrinkage.shift;
    for (auto& links : panel.links) {
      const auto [f, g] = std::minmax({links->own_factor(), links->other_factor()});
      const std::vector<Links::Earlier> earlier{{links.get(), nullptr, shrinkage.whole()}};
      links =
          std::make_shared<Links>(f, g, sizes, panel.scalings.weight_exponent, earlier, nullptr);
    }
  }
  sums.moments = std::make_shared<Moments>(decayed(*sums.moments, factor));
  return sums;
}

}  // namespace sigmafit
