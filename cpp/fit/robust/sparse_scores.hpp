// Scores without dummy columns: a row has one for each term, in a place that its levels decide.
#pragma once

#include "fit/robust/middle.hpp"
#include "kernels/scores/entry.hpp"

namespace sigmafit {

/// The design's columns in another order. The first places are *dense*: their terms have no factor.
struct ScorePlaces {
  explicit ScorePlaces(const Design& design);

  [[nodiscard]] std::size_t width() const { return columns.size(); }

  std::vector<std::uint32_t> columns{0};  ///< at each place
  std::vector<std::uint32_t> places;      ///< of each column
  std::size_t dense = 0, sparse_terms = 0;
};

/// One thread's means of finding the scores of the rows that are used.
class SparseScorer {
 public:
  /// Both must outlive it.
  SparseScorer(const MiddleJob& job, const ScorePlaces& places) : job_(job), places_(places) {}

  /// Returns the number of rows that are used.
  std::size_t read(const ScoredRows& rows);
  /// Those rows, or null if they are all.
  [[nodiscard]] const std::uint32_t* used() const { return used_; }

  /// Writes their dense scores row by row, for which it needs the room of all rows. Appends the
  /// others in the order of the rows, which it counts from `first_row`.
  void write(const ScoredRows& rows, double* dense, std::size_t first_row,
             std::vector<SparseScore>& sparse);

 private:
  const MiddleJob& job_;
  const ScorePlaces& places_;
  std::uint32_t* used_ = nullptr;
  std::size_t kept_ = 0;
  Buffer<std::uint32_t> room_;
  Buffer<double> scores_;
};

/// The sum of the scores' products, exactly. Rows that are up to `lags` apart count too, with
/// Bartlett's weights.
class SparseProducts {
 public:
  /// The places must outlive it.
  SparseProducts(const ScorePlaces& places, std::size_t lags);

  /// The first and the last `lags` rows serve only as neighbours. `sparse` is in the rows' order.
  void add(std::span<const double> dense, std::span<const SparseScore> sparse);
  void add_to(Matrix& total, double factor);

 private:
  const ScorePlaces& places_;
  std::size_t lags_, dense_stride_;
  std::vector<double> with_dense_;
  Matrix pairs_;
};

}  // namespace sigmafit
