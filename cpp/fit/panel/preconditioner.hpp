// Approximate solutions of the effects' equations, which speed their iteration up.
#pragma once

#include "fit/active_factor.hpp"
#include "fit/panel/laplacian.hpp"
#include "fit/panel/system.hpp"

namespace sigmafit {

/// It starts with the diagonal, unless more is plainly cheap.
class Preconditioner {
 public:
  /// Both must outlive it.
  Preconditioner(const Panel& panel, EffectSystem& system);

  void apply(const LevelValues& input, LevelValues& output);

  [[nodiscard]] bool can_strengthen() const {
    return !whole_ && pairs_.empty() && !wanted_pairs_.empty();
  }
  /// Factors the equations of each pair of factors.
  void strengthen();

  /// That of `factor_whole`, in products of the system. Infinite if it is done, or too large.
  [[nodiscard]] double cost_of_factoring() const;
  /// The last resort, where the pairs of three factors or more still converge slowly.
  void factor_whole();

 private:
  /// Any two factors' equations are those of a graph, once one's effects change their sign.
  struct FactoredPair {
    const Links* links;
    LaplacianFactor factor;
  };

  void find_diagonal(const Links& links);
  [[nodiscard]] LaplacianFactor factored(const Links& links) const;

  const Panel& panel_;
  EffectSystem& system_;
  std::size_t stride_;
  std::vector<double> inverse_diagonal_;
  std::vector<const Links*> wanted_pairs_;
  std::vector<FactoredPair> pairs_;
  std::optional<ActiveFactor> whole_;  ///< of the matrix times `whole_scales_` on both sides
  std::vector<double> whole_scales_;
  LevelValues scratch_;
};

}  // namespace sigmafit
