// The middle of a sandwich: the sum over rows, clusters or windows of their scores' outer products.
#pragma once

#include "fit/design_rows.hpp"
#include "fit/directions.hpp"

namespace sigmafit {

/// A block as one target's fit sees it.
struct ScoredRows {
  const Block& block;
  const double* weighted_residuals;  ///< NaN for a row that is not used
  bool are_all_used;
  DesignRows& terms;
};

/// Sums it for one target, as a Sink would.
class Middle {
 public:
  class Worker {
   public:
    virtual ~Worker() = default;
    virtual void add(const ScoredRows& rows) = 0;
    virtual Sink::Commit finish_piece() = 0;
  };

  struct Total {
    Matrix products;                      ///< of the shifted terms
    std::vector<std::uint64_t> clusters;  ///< how many each key has
    bool is_along_directions = false;  ///< whether the products are of those instead, and rounded
  };

  virtual ~Middle() = default;
  [[nodiscard]] virtual std::size_t products_per_row() const = 0;
  virtual std::unique_ptr<Worker> worker() = 0;
  virtual Total take() = 0;
};

/// All of it must outlive a Middle.
struct MiddleJob {
  const Solution& solution;
  const DesignFit& fit;
  std::size_t target;
  const Layout& layout;
  const Schedule& schedule;
  bool is_exact;  ///< see SandwichOptions
};

/// Each row stands alone.
std::unique_ptr<Middle> middle_of_rows(const MiddleJob& job);

/// Rows that share a key add up. Two keys give V1 + V2 - V12.
std::unique_ptr<Middle> middle_of_clusters(const MiddleJob& job);

/// Newey and West's, with Bartlett's weights.
std::unique_ptr<Middle> middle_of_windows(const MiddleJob& job, std::size_t lags);

/// The same without dummy columns. Null where that would be slower.
std::unique_ptr<Middle> middle_of_sparse_windows(const MiddleJob& job, std::size_t lags);

/// Adds a multiple of the products, about 0, of the predictors of some linear moments. Predictor j
/// has the row and column `places[j]`.
void add_products_about_zero(const Moments& moments, DD factor,
                             std::span<const std::uint32_t> places, Matrix& total);

}  // namespace sigmafit
