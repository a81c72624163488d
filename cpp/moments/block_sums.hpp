// From Blocks of complete rows to their Sums.
#pragma once

#include <memory>
#include <optional>

#include "moments/block_survey.hpp"
#include "moments/sums.hpp"
#include "moments/tile_sums.hpp"

namespace sigmafit {

/// One thread's means of summing blocks. Between two takes, all must have the same columns.
class BlockSummer {
 public:
  /// Only tiled sums can be rounded, or be shared among several threads.
  explicit BlockSummer(std::shared_ptr<const Basis> basis, Precision precision = Precision::exact,
                       std::size_t threads = 1);

  /// Adds nothing and returns false if the block may hold a non-finite value or a weight that is
  /// not positive.
  bool add_if_clean(const Block& block) { return add(block, false); }

  /// For a block that is known to hold neither.
  void add_clean(const Block& block) { add(block, true); }

  /// The sums of the blocks since the last take, which had this many targets.
  Sums take(std::size_t targets);

 private:
  bool add(const Block& block, bool known_clean);
  void close(Sums sums);
  Sums sum_alone(const Block& block);
  void sum_products(const Block& block, const Shift* shifts, const double* weights, Sums& sums);

  std::shared_ptr<const Basis> basis_;
  BlockSurvey survey_;
  std::optional<TileSums> tiles_;
  std::optional<Sums> closed_;
  Buffer<Shift> shifts_;
  Buffer<std::byte> workspace_;
};

}  // namespace sigmafit
