// Sums consecutive blocks of a wide linear model in the same scalings. Merging each block's sums
// would cost as much as a few hundred rows do.
#pragma once

#include <memory>
#include <vector>

#include "moments/block_survey.hpp"
#include "moments/sums.hpp"

namespace sigmafit {

class TileSums {
 public:
  /// So many threads share the tiles of each block.
  TileSums(std::shared_ptr<const Basis> basis, Precision precision, std::size_t threads)
      : basis_(std::move(basis)), precision_(precision), workspaces_(threads) {}

  [[nodiscard]] bool is_empty() const { return rows_ == 0; }

  /// Whether the scalings would still be near enough to the mean and the range with this block.
  [[nodiscard]] bool admits(const Block& block, const BlockSurvey& survey) const;

  /// The first block places the scalings, and any other must be admitted. Spoils the survey.
  void add(const Block& block, BlockSurvey& survey);

  /// Ends a run that is not empty.
  Sums take();

 private:
  /// Rough weighted sums of a column's coordinate and of its square.
  struct Drift {
    double sum = 0, squares = 0;
  };

  void for_each_share(const std::function<void(const TileJob&, Buffer<std::byte>&)>& work);
  void start(const Block& block, const BlockSurvey& survey);
  [[nodiscard]] double weight_unit(const BlockSurvey& survey) const;
  [[nodiscard]] Drift drift_with(const BlockSurvey& survey, std::size_t column) const;
  [[nodiscard]] Scaling scaling_with(const BlockSurvey& survey, std::size_t column) const;

  std::shared_ptr<const Basis> basis_;
  Precision precision_;
  std::uint64_t rows_ = 0;
  double weight_ = 0;
  WeightSums<double> weight_sums_{};
  std::vector<Scaling> scalings_;
  std::vector<Drift> drifts_;
  std::vector<Shift> shifts_;
  TileJob job_{};
  std::vector<Buffer<std::byte>> workspaces_;
};

}  // namespace sigmafit
