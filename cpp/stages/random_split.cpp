// The number of rows is not known beforehand, so they are split in rounds: each round of `folds`
// rows gives one to every fold, and each of about 1 / `holdout` rows holds one out.
#include "stages/random_split.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "base/hashing.hpp"

namespace sigmafit {
namespace {

class Splitter : public Stage::Worker {
 public:
  explicit Splitter(const RandomSplit& split) : split_(split) {}

  void apply(Block& block) override {
    groups_.assign(block.rows, 0);
    const std::uint64_t end = block.first_row + block.rows;
    split_.folds != 0 ? assign_folds(block.first_row, end) : hold_out(block.first_row, end);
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

  const RandomSplit& split_;
  std::vector<std::uint64_t> groups_;
};

}  // namespace

RandomSplit::RandomSplit(std::uint64_t folds, double holdout, std::uint64_t seed)
    : folds(folds), holdout(holdout), seed(seed) {
  if (folds == 0 && !(holdout > 0 && holdout < 1)) throw std::invalid_argument("no such split");
}

std::unique_ptr<Stage::Worker> RandomSplit::worker() { return std::make_unique<Splitter>(*this); }

}  // namespace sigmafit
