// The equations of the effects, once the largest factor is eliminated. See
// kernels/effects/entry.hpp.
#pragma once

#include <optional>

#include "moments/panel/sums.hpp"

namespace sigmafit {

/// A float64 for each lane of each level of the rest.
using LevelValues = std::vector<double>;

class EffectSystem {
 public:
  /// Both must outlive it.
  EffectSystem(const Panel& panel, const Schedule& schedule);

  [[nodiscard]] std::size_t stride() const { return stride_; }
  [[nodiscard]] std::size_t largest() const { return largest_; }
  [[nodiscard]] std::size_t rest() const { return offsets_.back(); }
  [[nodiscard]] std::size_t offset_of(std::size_t factor) const { return offsets_[factor]; }
  /// The levels and links that one product visits.
  [[nodiscard]] std::size_t work() const { return work_; }
  /// As many as that is worth.
  [[nodiscard]] std::size_t threads() const { return shares_ > 1 ? schedule_.threads : 1; }

  /// In double-double, given the effects of the rest: writes those of the largest factor, and what
  /// the equations of the rest then miss by. Returns the squares that all explain, roughly.
  std::vector<double> settle(const CellSums* of_rest, CellSums& of_largest, CellSums& misfit);

  void multiply(const LevelValues& input, LevelValues& output);

  /// The same for any number of lanes.
  void multiply_by_all_links(std::size_t stride, const double* input, double* output) {
    sweep(all_, stride, input, output);
  }

 private:
  /// Some of the links.
  struct Tables {
    std::vector<LinkTable> eliminated;
    std::vector<std::pair<LinkTable, std::size_t>> coupled;  ///< with their numbers of levels
  };

  [[nodiscard]] Tables tables_among(const std::vector<bool>& factors) const;
  void sweep(const Tables& tables, std::size_t stride, const double* input, double* output);
  Tables write_out_small_factors();
  /// Calls work(share, so many zeros per level) on all threads. The shares depend on the data
  /// alone.
  void in_shares(std::size_t words, const std::function<void(std::size_t, double*)>& work);
  [[nodiscard]] SweepJob job_for(std::size_t share, std::size_t stride,
                                 std::span<const LinkTable> tables, std::size_t levels,
                                 const double* input, double* output) const;

  const Panel& panel_;
  const Schedule& schedule_;
  std::size_t stride_, largest_ = 0, shares_ = 1, work_ = 0;
  std::vector<std::size_t> offsets_;
  Tables all_;
  std::optional<Tables> swept_;  ///< all but those of factors whose columns are written out
  std::vector<std::size_t> small_levels_;
  LevelValues small_columns_;            ///< by level of the rest, padded to a multiple of four
  std::vector<Buffer<double>> outputs_;  ///< by share
};

}  // namespace sigmafit
