// The sink that turns rows into Moments.
#pragma once

#include <memory>

#include "moments/block_sums.hpp"
#include "moments/moments.hpp"
#include "pass/driver.hpp"
#include "pass/held_rows.hpp"
#include "pass/screen.hpp"

namespace sigmafit {

/// One thread's means of turning any blocks into Moments.
class BlockMoments {
 public:
  BlockMoments(const Layout& layout, const std::shared_ptr<const Basis>& basis, Missing missing,
               Precision precision = Precision::exact, std::size_t threads = 1)
      : layout_(layout),
        missing_(missing),
        together_(basis, precision, threads),
        apart_(basis, precision) {}

  /// Wide rows whose targets have many different gaps go to `gapped` instead, unless that is null.
  void add(const Block& block, HeldRows* gapped = nullptr);

  /// The moments of the blocks since the last take.
  Moments take();

 private:
  const Layout& layout_;
  Missing missing_;
  Screen screen_;
  BlockSummer together_;  ///< blocks in which all targets lose the same rows
  std::uint64_t dropped_together_ = 0;
  BlockSummer apart_;
  Moments parted_;
};

class MomentsSink : public Sink {
 public:
  /// The degree must be at least 1. The schedule must outlive it.
  MomentsSink(const Layout& layout, std::size_t degree, Missing missing, const Schedule& schedule,
              Precision precision = Precision::exact);

  [[nodiscard]] std::size_t products_per_row() const override;
  std::unique_ptr<Worker> worker() override;

  /// For rows that are too few to cut into pieces, the threads that share each block instead.
  std::size_t threads_per_block = 1;

  /// If set, it sees the total after each piece, and may stop the work by throwing.
  std::function<void(const Moments&)> watch;

  /// The moments of all committed pieces. Call it once.
  Moments take();

 private:
  class Accumulator;

  void sum_held_rows();

  const Layout& layout_;
  std::shared_ptr<const Basis> basis_;
  Missing missing_;
  Precision precision_;
  const Schedule& schedule_;
  Moments total_;
  HeldRows gapped_;
};

}  // namespace sigmafit
