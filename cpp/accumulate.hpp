// The sink that turns rows into Moments.
#pragma once

#include <memory>

#include "block_sums.hpp"
#include "driver.hpp"
#include "moments.hpp"
#include "screen.hpp"

namespace sigmafit {

/// One thread's means of turning any block into Moments.
class BlockMoments {
 public:
  BlockMoments(const Layout& layout, std::shared_ptr<const Basis> basis, Missing missing)
      : layout_(layout), missing_(missing), summer_(std::move(basis)) {}

  Moments of(const Block& block);

 private:
  const Layout& layout_;
  Missing missing_;
  BlockSummer summer_;
  Screen screen_;
};

class MomentsSink : public Sink {
 public:
  /// The degree must be at least 1.
  MomentsSink(const Layout& layout, std::size_t degree, Missing missing);

  [[nodiscard]] std::size_t products_per_row() const override;
  std::unique_ptr<Worker> worker() override;

  /// The moments of all committed pieces. Call it once.
  Moments take();

 private:
  class Accumulator;

  const Layout& layout_;
  std::shared_ptr<const Basis> basis_;
  Missing missing_;
  Moments total_;
};

Moments accumulate(Source& source, std::size_t degree, Missing missing, const Schedule& schedule);

}  // namespace sigmafit
