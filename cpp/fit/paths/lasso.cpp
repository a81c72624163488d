// An active-set method (Osborne, Presnell and Turlach, 2000). With the signs of the slopes that are
// not 0 fixed, the problem is a linear system. A step towards its solution stops where a slope
// reaches 0, and that column leaves. At the solution, columns that break the optimality conditions
// join. So it ends only when those conditions hold, by a gradient that is computed afresh.
#include "fit/paths/lasso.hpp"

#include <cmath>
#include <utility>

#include "base/machine.hpp"
#include "fit/active_factor.hpp"
#include "fit/paths/subsets.hpp"

namespace sigmafit {
namespace {

/// Works on columns and a target of norm 1.
class Lasso {
 public:
  Lasso(const Gram& gram, const Penalty& penalty)
      : gram_(gram), penalty_(penalty), size_(gram.columns()), rows_(size_), slopes_(size_) {
    for (std::size_t j = 0; j <= size_; ++j) {
      const double square = gram.at(j, j).hi;
      inverse_norms_.push_back(square > 0 ? 1 / std::sqrt(square) : 0);
    }
    target_norm_ = gram.in_units(std::sqrt(gram.at(size_, size_).hi), size_);
    for (std::size_t j = 0; j < size_; ++j) {
      correlations_.push_back(correlation(j, size_));
      const double factor = penalty.standardizes ? gram.spread(j) * inverse_norms_[j]
                                                 : 1 / gram.in_units(1 / inverse_norms_[j], j);
      penalty_scales_.push_back(inverse_norms_[j] > 0 ? factor : 1);
      greatest_ = std::max(greatest_, pull(correlations_[j]) / penalty_scales_[j]);
    }
    gradient_ = correlations_;
  }

  [[nodiscard]] double greatest_alpha() const {
    return greatest_ * target_norm_ / penalty_.l1_ratio;
  }

  Slopes solve(double alpha) {
    if (greatest_ == 0) return Slopes(size_);
    l1_ = alpha * penalty_.l1_ratio / target_norm_;
    l2_ = alpha * (1 - penalty_.l1_ratio);
    double last_misfit = HUGE_VAL;
    for (std::size_t steps = 0;; ++steps) {
      pulse();
      if (steps > 1000 + 100 * size_) throw NoConvergence();
      const double misfit = find_misfits();
      if (misfit <= 1) {
        if (!admit()) break;
        last_misfit = HUGE_VAL;
        continue;
      }
      // A factor with an earlier ridge still serves while it gains a digit a step.
      if (factored_l2_ != l2_ && (active_.size() < 50 || misfit > last_misfit / 8)) refactor();
      last_misfit = step() ? misfit : HUGE_VAL;
    }
    Slopes found(size_);
    for (const auto [j, sign] : active_)
      found[j] = widened(slopes_[j] * inverse_norms_[j] / inverse_norms_[size_]);
    return found;
  }

 private:
  struct Active {
    std::size_t column;
    double sign;
  };

  /// A dependent column gets this pivot. The step then runs along the relation until another
  /// leaves.
  static constexpr double least_pivot = 0x1p-48;

  [[nodiscard]] double correlation(std::size_t a, std::size_t b) const {
    return gram_.at(a, b).hi * inverse_norms_[a] * inverse_norms_[b];
  }
  [[nodiscard]] double pull(double gradient) const {
    return penalty_.is_positive ? gradient : std::abs(gradient);
  }
  [[nodiscard]] double ridge_of(std::size_t j, double l2) const {
    return l2 == 0 ? 0 : std::min(l2 * penalty_scales_[j] * penalty_scales_[j], 1e300);
  }
  [[nodiscard]] double tolerance(std::size_t j) const {
    return std::min(1e-13 * greatest_ * penalty_scales_[j], 1e-13) + rounding_;
  }

  /// Only columns that join ever need theirs.
  const std::vector<double>& row_of(std::size_t j) {
    for (std::size_t k = rows_[j].size(); k < size_; ++k)
      rows_[j].push_back(k != j && !rows_[k].empty() ? rows_[k][j] : correlation(j, k));
    return rows_[j];
  }

  /// Of the active columns' conditions. Returns the greatest, in units of its tolerance.
  double find_misfits() {
    misfits_.clear();
    double greatest = 0;
    for (const auto [j, sign] : active_) {
      const double misfit =
          gradient_[j] - sign * l1_ * penalty_scales_[j] - ridge_of(j, l2_) * slopes_[j];
      greatest = std::max(greatest, std::abs(misfit) / tolerance(j));
      // Noise, magnified by a bad condition, could turn a joining column the wrong way.
      misfits_.push_back(std::abs(misfit) > tolerance(j) ? misfit : 0);
    }
    return greatest;
  }

  /// Returns false, and does nothing, if the column is dependent and that is not allowed.
  bool append(Active joining, bool may_depend) {
    const std::vector<double>& row = row_of(joining.column);
    std::vector<double> coordinates(active_.size());
    std::ranges::transform(active_, coordinates.begin(), [&](Active it) { return row[it.column]; });
    const double pivot =
        row[joining.column] + ridge_of(joining.column, factored_l2_) - factor_.forward(coordinates);
    is_dependent_ = pivot < 1e-9;
    if (is_dependent_ && !may_depend) return false;
    factor_.append(std::move(coordinates), std::max(pivot, least_pivot));
    active_.push_back(joining);
    return true;
  }

  void refactor() {
    factor_.clear();
    factored_l2_ = l2_;
    for (const Active own : std::exchange(active_, {})) append(own, true);
  }

  /// The worst offenders join together. At least one of them then moves the way of its sign.
  bool admit() {
    std::vector<std::pair<double, std::size_t>> offenders;
    std::vector<bool> is_active(size_);
    for (const Active own : active_) is_active[own.column] = true;
    for (std::size_t j = 0; j < size_; ++j) {
      const double excess = pull(gradient_[j]) - l1_ * penalty_scales_[j];
      if (!is_active[j] && excess > 8 * tolerance(j)) offenders.emplace_back(-excess, j);
    }
    std::ranges::sort(offenders);
    offenders.resize(std::min(offenders.size(), is_careful_ ? 1 : 4 + active_.size() / 4));
    if (active_.empty()) factored_l2_ = l2_;
    for (const auto& [excess, j] : offenders) {
      const bool is_first = j == offenders[0].second;
      if (append({j, gradient_[j] > 0 ? 1.0 : -1.0}, is_first) && is_dependent_) break;
    }
    // Until a step has moved, which rounding could otherwise keep from ever happening.
    is_careful_ = !offenders.empty();
    return !offenders.empty();
  }

  /// Returns whether it went all the way.
  bool step() {
    factor_.solve(misfits_);
    double length = 1;
    std::size_t leaving = active_.size();
    for (std::size_t i = 0; i < active_.size(); ++i) {
      const auto [j, sign] = active_[i];
      if (sign * misfits_[i] >= 0 || -slopes_[j] / misfits_[i] > length) continue;
      length = -slopes_[j] / misfits_[i];
      leaving = i;
    }
    for (std::size_t i = 0; i < active_.size(); ++i) {
      const auto [j, sign] = active_[i];
      slopes_[j] =
          i == leaving ? 0 : sign * std::max(sign * (slopes_[j] + length * misfits_[i]), 0.0);
    }
    const bool is_whole = leaving == active_.size();
    if (!is_whole) {
      factor_.remove(leaving);
      active_.erase(active_.begin() + static_cast<std::ptrdiff_t>(leaving));
    }
    if (length > 0) update_gradient();
    return is_whole;
  }

  void update_gradient() {
    is_careful_ = false;
    gradient_ = correlations_;
    double size = 1;
    for (const auto [j, sign] : active_) {
      kernel().scores.add_multiple(gradient_.data(), rows_[j].data(), -slopes_[j], size_);
      size += std::abs(slopes_[j]);
    }
    rounding_ = 0x1p-50 * size;
  }

  const Gram& gram_;
  Penalty penalty_;
  std::size_t size_;
  std::vector<std::vector<double>> rows_;  ///< of the correlations between the columns
  std::vector<double> inverse_norms_, correlations_;
  std::vector<double> penalty_scales_;  ///< turn a slope here into the one that is penalised, but
                                        ///< for `target_norm_`
  double target_norm_ = 0, greatest_ = 0;
  double l1_ = 0, l2_ = 0, factored_l2_ = 0, rounding_ = 0x1p-50;
  std::vector<double> slopes_, gradient_, misfits_;
  std::vector<Active> active_;
  ActiveFactor factor_;
  bool is_dependent_ = false, is_careful_ = false;
};

}  // namespace

double greatest_alpha(const Gram& gram, const Penalty& penalty) {
  return Lasso(gram, penalty).greatest_alpha();
}

std::vector<Slopes> lasso_path(const Gram& gram, const Penalty& penalty,
                               std::span<const double> alphas, SearchProgress& progress) {
  check_memory("the path", 3.0 * sizeof(DD) * static_cast<double>(alphas.size() * gram.columns()));
  Lasso lasso(gram, penalty);
  std::vector<Slopes> path;
  for (const double alpha : alphas) {
    // Without a penalty, nothing keeps the condition within what float64 can solve.
    SearchProgress unheeded = 0;
    path.push_back(alpha == 0 && !penalty.is_positive
                       ? forward_subsets(gram, gram.columns(), unheeded).back()
                       : lasso.solve(alpha));
    progress += whole_search / alphas.size();
  }
  return path;
}

}  // namespace sigmafit
