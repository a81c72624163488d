// The number of rows is not known beforehand, so they are split in rounds: each round of `folds`
// rows gives one to every fold, and each of about 1 / `holdout` rows holds one out.
#include "stages/row_split.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "base/hashing.hpp"

namespace sigmafit {
namespace {

class Splitter : public Stage::Worker {
 public:
  explicit Splitter(const RowSplit& split) : split_(split) {}

  void apply(Block& block) override {
    groups_.assign(block.rows, 0);
    const std::uint64_t end = block.first_row + block.rows;
    if (!split_.starts.empty()) {
      assign_stretches(block.first_row, end);
    } else {
      split_.folds != 0 ? assign_folds(block.first_row, end) : hold_out(block.first_row, end);
    }
    block.groups = groups_.data();
  }

 private:
  /// One of `count` numbers, by the seed and the round alone.
  [[nodiscard]] std::uint64_t draw(std::uint64_t round, std::uint64_t count) const {
    return (scrambled(scrambled(split_.seed + 1) ^ scrambled(round)) >> 32U) * count >> 32U;
  }

  void assign_folds(std::uint64_t first, std::uint64_t end) {
    const std::uint64_t folds = split_.folds;
    for (std::uint64_t round = first / folds, row = first; row < end; ++round) {
      std::uint64_t fold = draw(round, folds) + (row - round * folds);
      for (; row < std::min((round + 1) * folds, end); ++row, ++fold) {
        groups_[row - first] = fold < folds ? fold : fold - folds;
      }
    }
  }

  void assign_stretches(std::uint64_t first, std::uint64_t end) {
    const auto& starts = split_.starts;
    auto next = std::ranges::upper_bound(starts, first);
    for (std::uint64_t row = first; row < end; ++row) {
      while (next != starts.end() && *next <= row) ++next;
      groups_[row - first] = next - starts.begin();
    }
  }

  void hold_out(std::uint64_t first, std::uint64_t end) {
    const auto start_of = [&](std::uint64_t round) {
      return static_cast<std::uint64_t>(
          std::llround(std::min(static_cast<double>(round) / split_.holdout, 0x1p62)));
    };
    auto round =
        static_cast<std::uint64_t>(std::max(static_cast<double>(first) * split_.holdout - 1, 0.0));
    for (std::uint64_t start = start_of(round); start < end; ++round) {
      const std::uint64_t next = start_of(round + 1);
      const std::uint64_t held = start + draw(round, next - start);
      if (held >= first && held < end) groups_[held - first] = 1;
      start = next;
    }
  }

  const RowSplit& split_;
  std::vector<std::uint64_t> groups_;
};

/// Notes for each row, in order, whether it counts.
struct RowCounter : Sink {
  struct Marker : Worker {
    explicit Marker(std::vector<bool>& all) : all(all) {}

    void consume(const Block& block) override {
      if (!block.weights) return piece.resize(piece.size() + block.rows, true);
      for (const double weight : std::span(block.weights, block.rows)) piece.push_back(weight != 0);
    }
    Commit finish_piece() override {
      return [&all = all, own = std::exchange(piece, {})] {
        all.insert(all.end(), own.begin(), own.end());
      };
    }

    std::vector<bool>& all;
    std::vector<bool> piece;
  };

  [[nodiscard]] std::size_t products_per_row() const override { return 4; }
  std::unique_ptr<Worker> worker() override { return std::make_unique<Marker>(counts); }

  std::vector<bool> counts;
};

}  // namespace

RowSplit RowSplit::in_stretches(Source& source, std::size_t count, const Schedule& schedule) {
  RowSplit split(count, 0, 0);
  RowCounter counter;
  if (source.layout().weighted || !source.rows() || !source.is_in_memory())
    drive(source, counter, schedule);
  const std::vector<bool>& counts = counter.counts;
  split.rows_seen = counts.empty() ? source.rows().value_or(0) : std::ranges::count(counts, true);
  std::uint64_t row = 0;
  for (std::uint64_t later = count - 1, passed = 0; later > 0; --later) {
    const std::uint64_t before = split.rows_seen - later * (split.rows_seen / count);
    while (!counts.empty() && passed < before) passed += counts[row++] ? 1 : 0;
    split.starts.push_back(counts.empty() ? before : row);
  }
  return split;
}

RowSplit::RowSplit(std::uint64_t folds, double holdout, std::uint64_t seed)
    : folds(folds), holdout(holdout), seed(seed) {
  if (folds == 0 && !(holdout > 0 && holdout < 1)) throw std::invalid_argument("no such split");
}

std::unique_ptr<Stage::Worker> RowSplit::worker() { return std::make_unique<Splitter>(*this); }

}  // namespace sigmafit
