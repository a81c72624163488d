// The sums of the scores within each cluster of one key.
#pragma once

#include "base/zeroed_array.hpp"
#include "fit/robust/sparse_scores.hpp"

namespace sigmafit {

/// Where clusters and levels are both many, a cluster just lists its scores in the factors'
/// columns. Only once that list is long does it get a *whole row*, with a sum in each place.
class ClusterSums {
 public:
  /// The places must outlive it. The first clusters get whole rows at once, up to so many sums,
  /// since that is quicker if they will need them.
  explicit ClusterSums(const ScorePlaces& places, std::size_t sums_without_lists = 1U << 22U);

  /// Row i of the scores belongs to cluster ids[i], which is below `clusters`.
  void add(const double* dense, std::span<const SparseScore> sparse,
           std::span<const std::uint32_t> ids, std::size_t clusters);

  /// Adds a multiple of the products of the clusters' sums. Call it once.
  void add_products_to(Matrix& total, double factor, const Schedule& schedule);

 private:
  [[nodiscard]] bool lists() const { return longest_list_ > 0; }
  void give_whole_row(std::size_t cluster);
  void list(std::uint32_t cluster, SparseScore score);
  /// Null if the cluster still has only its list.
  double* whole_row_of(std::size_t cluster);
  void add_listed_products_to(Matrix& total, double factor);

  const ScorePlaces& places_;
  std::size_t sums_without_lists_, longest_list_ = 0;
  ZeroedArray whole_rows_;
  // These are empty unless it lists. Without lists, each cluster has its whole row from the start.
  ZeroedArray dense_;
  std::vector<std::uint32_t> states_;  ///< a list's length, or `longest_list_` plus a whole row
  std::vector<SparseScore> listed_;    ///< their rows are clusters
};

}  // namespace sigmafit
