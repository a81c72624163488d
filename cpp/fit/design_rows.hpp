// A block of variables and codes as the sparse rows of a design.
#pragma once

#include "base/buffer.hpp"
#include "fit/design.hpp"

namespace sigmafit {

class DesignRows {
 public:
  explicit DesignRows(const DesignFit& fit)
      : fit_(fit), columns_(fit.design.terms().size()), factors_(columns_.size()) {}

  /// The codes are levels in the model's order. The block must outlive the uses of `predict`.
  void read(const Block& block);

  void predict(std::size_t target, const Prediction& prediction);

 private:
  const DesignFit& fit_;
  std::size_t rows_ = 0;
  std::vector<Buffer<std::int32_t>> columns_;  ///< by term and row
  std::vector<std::vector<Column>> factors_;
  std::vector<SparseTerm> terms_;
};

}  // namespace sigmafit
