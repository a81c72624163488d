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

  /// Adds x'Cx for each row x, and a symmetric matrix C.
  void add_quadratic(std::size_t target, std::span<const DD> matrix, double* sums);

  /// The column that each row has of a term, or -1. Null for a term without factors.
  const std::int32_t* columns_of(std::size_t term);

  /// Writes a term's value in that column times each row's factor.
  void multiply(std::size_t target, std::size_t term, const double* factors, double* output);

  /// The same for all columns, the constant's first, each `stride` apart.
  void write_dense(std::size_t target, const double* factors, double* output, std::size_t stride);

 private:
  SparseTerm term_of(std::size_t target, std::size_t term);

  const DesignFit& fit_;
  std::size_t rows_ = 0;
  std::vector<Buffer<std::int32_t>> columns_;  ///< by term and row
  std::vector<std::vector<Column>> factors_;
  std::vector<SparseTerm> terms_;
  Buffer<double> values_;
  Buffer<std::byte> workspace_;
};

}  // namespace sigmafit
