// Conjugate gradients in float64, with all columns as lanes, correct the effects until the misfit
// of their equations, taken in double-double, is small enough. Its size r'z, for the preconditioned
// misfit z, estimates the weighted squares of the rows' errors.
#include "fit/panel/effects.hpp"

#include <cmath>
#include <deque>

#include "fit/panel/preconditioner.hpp"

namespace sigmafit {
namespace {

/// Relative to the squares that the effects leave of a column. Robust errors move by its root.
constexpr double wanted_error = 1e-24;
constexpr double passable_error = 1e-19;
/// Where they leave less than this share, it counts as that much.
constexpr double least_share = 1e-14;

using Lanes = std::vector<double>;

/// A light row counts for little in the error, and its own residual should still be right.
double least_relative_weight(const Panel& panel) {
  double least = 1;
  for (const auto& links : panel.links) {
    if (!links->table(0, 0).weights) continue;
    double total = 0;
    double lightest = HUGE_VAL;
    for (std::size_t link = 0; link < links->size(); ++link) {
      total += links->weight_at(link).hi;
      lightest = std::min(lightest, links->weight_at(link).hi);
    }
    least = std::min(least, 1000 * lightest * static_cast<double>(links->size()) / total);
  }
  return std::max(least, 1e-12);
}

class EffectSolver {
 public:
  EffectSolver(const Panel& panel, std::span<const double> squares, const Schedule& schedule,
               std::atomic<std::uint64_t>& percent)
      : panel_(panel),
        schedule_(schedule),
        percent_(percent),
        system_(panel, schedule),
        preconditioner_(panel, system_),
        stride_(system_.stride()),
        wanted_error_(wanted_error * least_relative_weight(panel)),
        squares_(squares.begin(), squares.end()),
        of_largest_(panel.sums[0].products()),
        of_rest_(of_largest_),
        misfit_(of_largest_),
        residual_(system_.rest() * stride_),
        guess_(residual_),
        direction_(residual_),
        product_(residual_),
        step_(residual_) {
    squares_.resize(stride_);
    of_largest_.resize(panel.rows[system_.largest()].size());
    of_rest_.resize(system_.rest());
    misfit_.resize(system_.rest());
  }

  Effects solve() {
    double best = HUGE_VAL;
    for (int round = 0, setbacks = 0;; ++round) {
      left_ = system_.settle(round > 0 ? &of_rest_ : nullptr, of_largest_, misfit_);
      for (std::size_t m = 0; m < stride_; ++m) left_[m] = squares_[m] - left_[m];
      for (std::size_t place = 0; place < system_.rest(); ++place)
        std::copy_n(misfit_.data() + 2 * stride_ * place, stride_, &residual_[stride_ * place]);
      const double error = worst_error(sizes_of_residual());
      setbacks += error < best / 4 ? 0 : 1;
      best = std::min(best, error);
      if (error <= 4 * wanted_error_ || (setbacks > 0 && error <= passable_error)) break;
      if (setbacks > 0 && escalate()) {
        setbacks = 0;
        best = HUGE_VAL;
      }
      if (setbacks > 3) throw NoConvergence();
      std::ranges::fill(step_, 0.0);
      while (!correct()) {
        escalate();
        best = HUGE_VAL;
      }
      for (std::size_t i = 0; i < step_.size(); ++i) {
        const std::size_t place = i / stride_;
        of_rest_.set(place, i % stride_, of_rest_.at(place, i % stride_) + widened(step_[i]));
      }
    }
    return collected();
  }

 private:
  /// Takes the next better preconditioner, if there is one.
  bool escalate() {
    if (preconditioner_.can_strengthen()) return preconditioner_.strengthen(), true;
    if (std::isinf(preconditioner_.cost_of_factoring())) return false;
    preconditioner_.factor_whole();
    return true;
  }

  [[nodiscard]] Lanes dot(const LevelValues& a, const LevelValues& b) const {
    Lanes sums(stride_);
    for (std::size_t first = 0; first < a.size(); first += stride_) {
      for (std::size_t m = 0; m < stride_; ++m) sums[m] += a[first + m] * b[first + m];
    }
    return sums;
  }

  /// output = a + factors * b
  void combine(const LevelValues& a, const Lanes& factors, const LevelValues& b,
               LevelValues& output) const {
    for (std::size_t first = 0; first < a.size(); first += stride_) {
      for (std::size_t m = 0; m < stride_; ++m)
        output[first + m] = a[first + m] + factors[m] * b[first + m];
    }
  }

  Lanes sizes_of_residual() {
    preconditioner_.apply(residual_, guess_);
    return dot(residual_, guess_);
  }

  [[nodiscard]] double error_of(std::size_t lane, double size) const {
    const double left = std::max(left_[lane], least_share * squares_[lane]);
    return left > 0 ? std::abs(size) / left : 0;
  }

  [[nodiscard]] double worst_error(const Lanes& sizes) const {
    double worst = 0;
    for (std::size_t m = 1; m < stride_; ++m)
      worst = std::isnan(sizes[m]) ? HUGE_VAL : std::max(worst, error_of(m, sizes[m]));
    return worst;
  }

  /// Adds to `step_` what float64 can find. Returns false early if it is time to escalate.
  bool correct() {
    constexpr std::size_t window = 4;
    constexpr double least_gain = 0.03;
    constexpr std::size_t most_idle_steps = 2000;
    Lanes sizes = sizes_of_residual();
    const Lanes first = sizes;
    Lanes least = sizes;
    Lanes factors(stride_);
    direction_ = guess_;
    std::deque<double> errors;
    for (std::size_t idle = 0; idle < most_idle_steps; ++idle) {
      for (std::size_t m = 0; m < stride_; ++m) {
        if (sizes[m] < least[m] / 2 && sizes[m] > 0) {
          least[m] = sizes[m];
          idle = 0;
        }
        // The system is singular, so past the noise of its rounding a lane would wander off.
        const bool is_noise = sizes[m] < 1e-26 * first[m] ||
                              (least[m] < 1e-12 * first[m] && sizes[m] > 100 * least[m]);
        if (is_noise || !(error_of(m, sizes[m]) > wanted_error_ && sizes[m] > 0)) sizes[m] = 0;
      }
      const double error = errors.emplace_back(worst_error(sizes));
      if (error == 0) break;
      const double done = std::log(std::min(error, 1.0)) / std::log(wanted_error_);
      percent_ = std::max<std::uint64_t>(percent_, static_cast<std::uint64_t>(100 * done));
      if (errors.size() > window) {
        if (error > least_gain * errors.front() && preconditioner_.can_strengthen()) return false;
        errors.pop_front();
      }

      if (++products_ > 100 + preconditioner_.cost_of_factoring()) return false;
      system_.multiply(direction_, product_);
      const Lanes curvatures = dot(direction_, product_);
      for (std::size_t m = 0; m < stride_; ++m) {
        sizes[m] = curvatures[m] > 0 ? sizes[m] : 0;
        factors[m] = sizes[m] > 0 ? sizes[m] / curvatures[m] : 0;
        left_[m] -= factors[m] * sizes[m];
      }
      combine(step_, factors, direction_, step_);
      std::ranges::transform(factors, factors.begin(), std::negate());
      combine(residual_, factors, product_, residual_);
      const Lanes next = sizes_of_residual();
      for (std::size_t m = 0; m < stride_; ++m) {
        factors[m] = sizes[m] > 0 ? next[m] / sizes[m] : 0;
        sizes[m] = sizes[m] > 0 ? next[m] : 0;
      }
      combine(guess_, factors, direction_, direction_);
    }
    return true;
  }

  /// Adds left' right to the explained products.
  void add_products(const double* left, const double* right, std::size_t cells,
                    CellSums& explained) const {
    const std::size_t width = explained.cells();
    const std::size_t count =
        std::clamp<std::size_t>(cells * width * width / thread_products, 1, 64);
    CellSums none(explained.products());
    none.resize(width);
    std::vector<CellSums> parts(count, none);
    const auto task = [&](std::size_t i) {
      const std::size_t first = cells * i / count;
      kernel().effects.add_cell_products(left + 2 * stride_ * first, right + 2 * stride_ * first,
                                         cells * (i + 1) / count - first, width, parts[i].data());
    };
    run_tasks(count, [&] { return task; }, {schedule_.threads, {}});
    for (const CellSums& part : parts) {
      for (std::size_t a = 0; a < width; ++a) explained.add(a, part, a);
    }
  }

  // With sums S, effects a and the misfit r = S - Aa, it is S'a + a'S - a'Aa = S'a + a'r.
  Effects collected() {
    Effects effects{{}, CellSums(of_rest_.products()), Lanes(stride_)};
    for (std::size_t place = 0; place < system_.rest(); ++place) {
      for (std::size_t m = 0; m < stride_; ++m)
        effects.reach[m] = std::max(effects.reach[m], std::abs(of_rest_.at(place, m).hi));
    }
    effects.explained.resize(of_rest_.products()->size());
    for (std::size_t f = 0; f < panel_.sums.size(); ++f) {
      CellSums& own = effects.of_factors.emplace_back(of_rest_.products());
      const std::size_t cells = panel_.rows[f].size();
      if (f == system_.largest()) {
        std::swap(own, of_largest_);
      } else {
        own.resize(cells);
        std::copy_n(of_rest_.data() + 2 * stride_ * system_.offset_of(f), 2 * stride_ * cells,
                    own.data());
      }
      add_products(panel_.sums[f].data(), own.data(), cells, effects.explained);
    }
    add_products(of_rest_.data(), misfit_.data(), system_.rest(), effects.explained);
    return effects;
  }

  const Panel& panel_;
  const Schedule& schedule_;
  std::atomic<std::uint64_t>& percent_;
  EffectSystem system_;
  Preconditioner preconditioner_;
  std::size_t stride_;
  double wanted_error_, products_ = 0;
  Lanes squares_, left_;
  CellSums of_largest_, of_rest_, misfit_;
  LevelValues residual_, guess_, direction_, product_, step_;
};

}  // namespace

Effects solve_effects(const Panel& panel, std::span<const double> squares, const Schedule& schedule,
                      std::atomic<std::uint64_t>& percent) {
  return EffectSolver(panel, squares, schedule, percent).solve();
}

}  // namespace sigmafit
