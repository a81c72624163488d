#include "fit/paths/candidates.hpp"

#include <cmath>
#include <stdexcept>

#include "fit/validate.hpp"
#include "kernels/scaling.hpp"

namespace sigmafit {

Gram::Gram(const Moments& moments, bool intercept)
    : moments_(moments), sums_(moments.cohorts.at(0).sums), intercept_(intercept) {
  if (moments.basis().degree != 1 || moments.targets() != 1)
    throw std::invalid_argument("expected linear sums of one target");
  if (sums_.rows == 0) throw NoRows(sums_.dropped);
  share_ = widened(1.0) / sums_.weight();
  for (std::size_t j = 0; j < sums_.scalings.size(); ++j) {
    means_.push_back(sums_.values[sums_.basis->column_sum(j)] * share_);
    zeros_.push_back(locate_zero(sums_.scalings[j]));
  }
  for (std::size_t j = 0; j < means_.size(); ++j) {
    const double variance = std::max(centred(j, j).hi, 0.0);
    const double distance = (means_[j] - zeros_[j]).hi;
    const double roundoff = j < columns() ? moments.types[j].roundoff : 0;
    const double stored = roundoff * roundoff * (variance + distance * distance);
    // As in kernels/solve/aliasing.hpp.
    noise_.push_back(
        solve_rounding * (variance + means_[j].hi * means_[j].hi) +
        (roundoff > 0x1p-53 ? std::min(2 * stored, variance * coarse_noise_cap) : 16 * stored));
    is_void_.push_back(variance + (intercept ? 0 : distance * distance) <= noise_[j]);
  }
}

DD Gram::centred(std::size_t a, std::size_t b) const {
  const DD product =
      sums_.values[place_of_product(*sums_.basis, 1 + std::min(a, b), 1 + std::max(a, b))];
  return add_product(product * share_, -means_[a], means_[b]);
}

DD Gram::at(std::size_t a, std::size_t b) const {
  if (is_void_[a] || is_void_[b]) return {};
  if (intercept_) return centred(a, b);
  return add_product(centred(a, b), means_[a] - zeros_[a], means_[b] - zeros_[b]);
}

double Gram::spread(std::size_t column) const {
  const double variance = centred(column, column).hi;
  return std::sqrt(variance > noise_[column] ? variance : at(column, column).hi);
}

double Gram::ticks(std::size_t column) const { return moments_.types[column].ticks(); }

double Gram::in_units(double value, std::size_t column) const {
  return times_power_of_two(value / ticks(column), sums_.scalings[column].exponent);
}

std::vector<DD> Gram::shifted(const Slopes& slopes) const {
  const std::vector<DD>& through = intercept_ ? means_ : zeros_;
  std::vector<DD> all{through.back() -
                      kernel().solve.dot(slopes.data(), through.data(), columns())};
  all.insert(all.end(), slopes.begin(), slopes.end());
  return all;
}

std::vector<double> Gram::params(const Slopes& slopes) const {
  const std::size_t y = columns();
  const DD constant =
      shifted(slopes)[0] - zeros_[y] + kernel().solve.dot(slopes.data(), zeros_.data(), y);
  std::vector<double> all{intercept_ ? in_units(constant.hi, y) : 0};
  for (std::size_t j = 0; j < y; ++j) {
    all.push_back(times_power_of_two(slopes[j].hi * ticks(j) / ticks(y),
                                     sums_.scalings[y].exponent - sums_.scalings[j].exponent));
  }
  return all;
}

Slopes Gram::slopes_of(std::span<const double> params) const {
  const std::size_t y = columns();
  if (params.size() != y) throw std::invalid_argument("expected a slope for each column");
  Slopes slopes(y);
  for (std::size_t j = 0; j < y; ++j) {
    const double exponent = sums_.scalings[j].exponent - sums_.scalings[y].exponent;
    slopes[j] =
        widened(times_power_of_two(params[j], exponent)) * widened(ticks(y)) / widened(ticks(j));
  }
  return slopes;
}

Candidates find_candidates(const Moments& all, std::span<const Fold> folds, bool intercept,
                           const Search& search, const Schedule& schedule,
                           SearchProgress& progress) {
  Candidates found{{}, {}, std::vector<std::vector<double>>(folds.size())};
  const auto task = [&](std::size_t number) {
    const Moments& training = number == 0 ? all : *folds[number - 1].training;
    const Moments& held = number == 0 ? all : *folds[number - 1].held;
    if (held.types.size() != training.types.size() || held.basis().degree != 1)
      throw std::invalid_argument("the folds are not of the same columns");
    const Gram gram(training, intercept);
    std::vector<double>& errors = number == 0 ? found.errors : found.held_errors[number - 1];
    if (!held.has_rows()) return;
    for (const Slopes& slopes : search(gram, progress)) {
      pulse();
      const double error =
          rms_error(gram.shifted(slopes), 1, {&gram.sums(), 0}, {&held.cohorts[0].sums, 0});
      errors.push_back(gram.in_units(error, gram.columns()));
      if (number == 0) found.params.push_back(gram.params(slopes));
    }
  };
  const bool is_quick = all.basis().predictors < 12 && folds.size() < 20;
  run_tasks(1 + folds.size(), [&] { return task; },
            {is_quick ? 1 : schedule.threads, schedule.heartbeat});
  for (auto& errors : found.held_errors)
    errors.resize(found.errors.size(), errors.empty() ? std::nan("") : double{errors.back()});
  return found;
}

}  // namespace sigmafit
