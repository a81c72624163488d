#include "fit/paths/subsets.hpp"

#include <cmath>
#include <optional>
#include <stdexcept>

#include "base/machine.hpp"
#include "fit/paths/subset_tree.hpp"

namespace sigmafit {
namespace {

/// Cholesky in double-double, with the columns taken in any order.
class Stepwise {
 public:
  /// With `is_damped`, each column has a little ridge, and so none depends on others.
  Stepwise(const Gram& gram, bool is_damped) : gram_(gram), size_(gram.columns()) {
    for (std::size_t j = 0; j <= size_; ++j) {
      const DD square = gram.at(j, j);
      floors_.push_back(std::max(64 * gram.noise(j), 1e-22 * square.hi) + 0x1p-400);
      left_.push_back(square + widened(is_damped && j < size_ ? floors_[j] : 0));
      with_target_.push_back(gram.at(j, size_));
    }
  }

  [[nodiscard]] bool is_independent(std::size_t j) const {
    return left_[j].hi > std::min(floors_[j], gram_.at(j, j).hi * coarse_noise_cap) &&
           order_.size() + (gram_.has_intercept() ? 1 : 0) < gram_.sums().rows;
  }

  /// The first of those that gain most, if any is left.
  [[nodiscard]] std::optional<std::size_t> best() const {
    std::optional<std::size_t> found;
    double most = -1;
    for (std::size_t j = 0; j < size_; ++j) {
      const double gain = with_target_[j].hi * with_target_[j].hi / left_[j].hi;
      if (!(gain > most * (1 + 0x1p-45)) || !is_independent(j)) continue;
      most = gain;
      found = j;
    }
    return found;
  }

  void take(std::size_t j) {
    std::vector<DD> row(size_ + 1);
    for (std::size_t k = 0; k <= size_; ++k) row[k] = gram_.at(j, k);
    std::vector<DD>& column = columns_.emplace_back();
    for (const auto& earlier : rows_)
      kernel().solve.add_multiple(row.data(), earlier.data(), -column.emplace_back(earlier[j]),
                                  size_ + 1);
    row[j] = left_[j];
    const DD inverse = column.emplace_back(inverse_sqrt(left_[j]));
    for (DD& entry : row) entry = entry * inverse;
    for (std::size_t k = 0; k <= size_; ++k) {
      left_[k] = add_product(left_[k], -row[k], row[k]);
      with_target_[k] = add_product(with_target_[k], -row[k], row[size_]);
    }
    order_.push_back(j);
    for (const auto taken : order_) left_[taken] = {};
    rows_.push_back(std::move(row));
  }

  [[nodiscard]] Slopes slopes() const {
    std::vector<DD> rest(rows_.size());
    std::ranges::transform(rows_, rest.begin(), [](const auto& row) { return row.back(); });
    Slopes found(size_);
    for (std::size_t i = rest.size(); i-- > 0;) {
      const DD slope = found[order_[i]] = rest[i] * columns_[i][i];
      kernel().solve.add_multiple(rest.data(), columns_[i].data(), -slope, i);
    }
    return found;
  }

  /// Once all columns are taken in their order. Each column and the target get the norm 1.
  [[nodiscard]] std::vector<double> triangle() const {
    std::vector<double> entries((size_ + 1) * (size_ + 1));
    for (std::size_t j = 0; j <= size_; ++j) {
      const double scale = 1 / std::sqrt(gram_.at(j, j).hi + floors_[j]);
      for (std::size_t i = 0; i <= j; ++i) {
        entries[i * (size_ + 1) + j] =
            scale * (i < size_ ? rows_[i][j].hi : std::sqrt(std::max(left_[j].hi, 0.0)));
      }
    }
    return entries;
  }

 private:
  const Gram& gram_;
  std::size_t size_;
  std::vector<double> floors_;  ///< well above what is left of a column that others explain
  std::vector<DD> left_, with_target_;
  std::vector<std::size_t> order_;
  std::vector<std::vector<DD>> rows_;     ///< of R, over all columns and the target
  std::vector<std::vector<DD>> columns_;  ///< of R, over those taken; the diagonal is inverted
};

}  // namespace

std::vector<Slopes> forward_subsets(const Gram& gram, std::size_t most, SearchProgress& progress) {
  most = std::min(most, gram.columns());
  check_memory("the subsets", 6.0 * sizeof(DD) * static_cast<double>(most * gram.columns()));
  Stepwise steps(gram, false);
  std::vector<Slopes> found;
  for (auto next = steps.best(); next && found.size() < most; next = steps.best()) {
    pulse();
    steps.take(*next);
    found.push_back(steps.slopes());
    progress += whole_search / most;
  }
  if (found.empty()) found.emplace_back(gram.columns());
  return found;
}

std::vector<Slopes> best_subsets(const Gram& gram, std::size_t most, SearchProgress& progress) {
  const std::size_t size = gram.columns();
  if (size > max_best_columns) throw std::invalid_argument("too many columns for best subsets");
  SearchProgress unheeded = 0;
  std::vector<Slopes> found = forward_subsets(gram, most, unheeded);
  Stepwise damped(gram, true);
  for (std::size_t j = 0; j < size; ++j) damped.take(j);
  const std::vector<std::uint64_t> best =
      search_subsets(damped.triangle(), size, found.size(), progress);
  for (std::size_t i = 0; i < found.size(); ++i) {
    Stepwise steps(gram, false);
    std::size_t taken = 0;
    for (std::size_t j = 0; j < size; ++j) {
      if ((best[i] >> j & 1U) == 0 || !steps.is_independent(j)) continue;
      steps.take(j);
      ++taken;
    }
    // A dependent column is among the best only where no other gains anything.
    for (auto next = steps.best(); next && taken <= i; next = steps.best(), ++taken)
      steps.take(*next);
    found[i] = steps.slopes();
  }
  return found;
}

}  // namespace sigmafit
