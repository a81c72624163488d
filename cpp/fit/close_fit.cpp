#include "fit/close_fit.hpp"

#include <algorithm>

#include "fit/active_factor.hpp"
#include "fit/solution.hpp"
#include "kernels/dispatch.hpp"
#include "kernels/scaling.hpp"

namespace sigmafit {
namespace {

// Shares of a column's squares that the other predictors leave. Rounding a residual's products
// moves the coefficients by the condition number, so that must be moderate, or the predictor
// redundant. Rounded sums cannot tell the latter from `unresolved`, but the residuals can.
constexpr double moderate = 0x1p-30, unresolved = 0x1p-46, redundant = 0x1p-80;

/// With more than one such column among so many predictors, exact products are quicker.
constexpr std::size_t predictors_per_target = 16, predictors_per_dependent = 8;

/// The sums in which the first of `columns` are the terms, and the rest the targets.
Sums rearranged(const Sums& sums, std::span<const std::uint32_t> columns, std::size_t terms) {
  Sums result(Basis::of(terms - 1, 1), columns.size() - terms);
  result.rows = sums.rows;
  result.weight_sums = sums.weight_sums;
  for (std::size_t a = 0; a < columns.size(); ++a) {
    if (a > 0) result.scalings[a - 1] = sums.scalings[columns[a] - 1];
    for (std::size_t b = a; b < (a < terms ? columns.size() : a + 1); ++b) {
      const auto [first, second] = std::minmax(columns[a], columns[b]);
      result.values[place_of_product(*result.basis, a, b)] =
          sums.values[place_of_product(*sums.basis, first, second)];
    }
  }
  return result;
}

/// The dependent predictors and then the targets, fitted on the other predictors.
class FitsOnTheRest {
 public:
  FitsOnTheRest(const Sums& sums, const ColumnType* predictor_types, const Verdict& verdict)
      : sums_(sums),
        verdict_(verdict),
        kept_(sums.basis->term_count - verdict.dependent.size()),
        columns_(kept_first(sums, verdict)),
        types_(types_of(predictor_types)),
        parted_(rearranged(sums, columns_, kept_)),
        solution_(solve_sums(parted_, types_, {}, {}, Detail::coefficients)) {}

  /// Whether the residuals that rounded sums can resolve pass the test that the rest has passed.
  [[nodiscard]] bool are_sound() const {
    ActiveFactor factor;
    std::vector<std::size_t> earlier;
    for (std::size_t k = 0; k < parted_.targets(); ++k) {
      if (is_unresolved(k) || (!is_predictor(k) && earlier.empty())) continue;
      std::vector<double> products(earlier.size());
      std::ranges::transform(earlier, products.begin(), [&](auto j) { return product(j, k); });
      const double total = total_of(k);
      const double left = product(k, k);
      const double margin = verdict_.margin * (is_own_residual(k) ? total : left);
      const double least = std::max(margin, (is_predictor(k) ? moderate : 16 * unresolved) * total);
      const double pivot = left - least - factor.forward(products);
      if (!(pivot > 0)) return false;
      if (!is_predictor(k)) continue;
      factor.append(std::move(products), pivot);
      earlier.push_back(k);
    }
    return true;
  }

  [[nodiscard]] CloseFits fits() const {
    const std::size_t terms = sums_.basis->term_count;
    CloseFits fits{{&columns_[kept_], columns_.data() + columns_.size()},
                   std::vector<DD>(parted_.targets() * terms),
                   std::vector<double>(parted_.targets(), HUGE_VAL)};
    for (std::size_t k = 0; k < parted_.targets(); ++k) {
      if (is_own_residual(k)) continue;
      // Most redundant predictors depend on few others.
      const double negligible = is_predictor(k) ? redundant * parted_.variance(kept_ - 1 + k) : 0;
      double noise = noise_of(kept_ - 1 + k);
      for (std::size_t t = 0; t < kept_; ++t) {
        const DD own = solution_.shifted[k * kept_ + t];
        if (t > 0 && own.hi * own.hi * parted_.variance(t - 1) < negligible) continue;
        fits.coefficients[k * terms + columns_[t]] = own;
        noise += t > 0 ? own.hi * own.hi * noise_of(t - 1) : 0;
      }
      if (is_predictor(k) && is_unresolved(k)) fits.most_left[k] = redundant * total_of(k) + noise;
    }
    return fits;
  }

 private:
  static std::vector<std::uint32_t> kept_first(const Sums& sums, const Verdict& verdict) {
    std::vector<std::uint32_t> columns = indices(sums.scalings.size() + 1);
    const auto terms = columns.begin() + static_cast<std::ptrdiff_t>(sums.basis->term_count);
    const auto rest = std::remove_if(columns.begin(), terms, [&](std::uint32_t t) {
      return std::ranges::binary_search(verdict.dependent, t - 1);
    });
    std::ranges::transform(verdict.dependent, rest, [](std::uint32_t v) { return v + 1; });
    return columns;
  }

  /// Time stamps count as numbers, since only the shifted results are used.
  [[nodiscard]] std::vector<ColumnType> types_of(const ColumnType* predictor_types) const {
    std::vector<ColumnType> types(columns_.size() - 1);
    for (std::size_t t = 1; t < sums_.basis->term_count; ++t)
      types[t - 1].roundoff = predictor_types[columns_[t] - 1].roundoff;
    return types;
  }

  [[nodiscard]] bool is_predictor(std::size_t k) const { return k < verdict_.dependent.size(); }
  [[nodiscard]] bool is_own_residual(std::size_t k) const {
    return !is_predictor(k) && verdict_.soundness == Soundness::sound;
  }
  [[nodiscard]] double total_of(std::size_t k) const {
    return parted_.variance(kept_ - 1 + k) * parted_.weight().hi;
  }
  [[nodiscard]] bool is_unresolved(std::size_t k) const {
    return product(k, k) <= unresolved * total_of(k);
  }

  /// Of two residuals, for j <= k.
  [[nodiscard]] double product(std::size_t j, std::size_t k) const {
    const DD whole =
        sums_.values[place_of_product(*sums_.basis, columns_[kept_ + j], columns_[kept_ + k])];
    const DD* const cross = &parted_.values[parted_.basis->target_offset(k)];
    return (whole - kernel().solve.dot(&solution_.shifted[j * kept_], cross, kept_)).hi;
  }

  /// The squares of a column's rounding, as far as they are sure to alias a term that it is in.
  [[nodiscard]] double noise_of(std::size_t column) const {
    const double mean = parted_.mean(column) - locate_zero(parted_.scalings[column]).hi;
    const double roundoff = types_[column].roundoff;
    return roundoff * roundoff * (parted_.variance(column) + mean * mean) * parted_.weight().hi;
  }

  const Sums& sums_;
  const Verdict& verdict_;
  std::size_t kept_;  ///< with the constant
  std::vector<std::uint32_t> columns_;
  std::vector<ColumnType> types_;
  Sums parted_;
  Solution solution_;
};

}  // namespace

std::optional<std::vector<CloseFits>> find_close_fits(const Moments& moments, bool heeds_targets,
                                                      const Schedule& schedule) {
  const std::size_t predictors = moments.basis().predictors;
  const std::vector<Verdict> verdicts =
      judge_cohorts(moments, predictors / predictors_per_dependent, schedule);
  const Pacer pacer(schedule.heartbeat);
  std::vector<CloseFits> all(verdicts.size());
  for (std::size_t c = 0; c < all.size(); ++c) {
    const auto& [soundness, dependent, margin] = verdicts[c];
    const Sums& sums = moments.cohorts[c].sums;
    if (soundness == Soundness::unsound) return std::nullopt;
    if (dependent.empty() && (soundness == Soundness::sound || !heeds_targets)) continue;
    if (predictors_per_target * sums.targets() > predictors) return std::nullopt;
    const FitsOnTheRest found(sums, moments.types.data(), verdicts[c]);
    if (!found.are_sound()) return std::nullopt;
    all[c] = found.fits();
  }
  return all;
}

}  // namespace sigmafit
