// The sufficient statistics of a model with absorbed factors, as a value. They add by label.
#pragma once

#include "moments/panel/factor.hpp"
#include "moments/panel/links.hpp"
#include "moments/tallies.hpp"
#include "pass/driver.hpp"

namespace sigmafit {

/// What one cohort of the moments has per level. Its lanes are the constant, the predictors and the
/// cohort's targets.
struct Panel {
  /// Without any level.
  Panel(std::size_t factors, std::size_t columns);

  TallyScalings scalings;
  std::vector<CellSums> sums;                       ///< by factor
  std::vector<std::vector<std::uint32_t>> rows;     ///< by factor and level, up to UINT32_MAX
  std::vector<std::shared_ptr<const Links>> links;  ///< of the factors (0, 1), (0, 2), (1, 2), ...

  [[nodiscard]] const Links& links_of(std::size_t f, std::size_t g) const {
    return *links[std::max(f, g) * (std::max(f, g) - 1) / 2 + std::min(f, g)];
  }

  /// Stands for a column of zeros.
  static constexpr std::uint32_t zeros = UINT32_MAX;
  [[nodiscard]] Panel select(std::span<const std::uint32_t> columns) const;

  /// Moves to scalings near these moments, unless its own will do.
  void follow(const Sums& moments);
  void grow_to(std::span<const std::size_t> sizes);
  /// Merges its links anew, with those of pending rows, or of another panel's levels at `places`.
  void relink(const PendingRows* pending, const Panel* other,
              const std::vector<std::vector<std::uint32_t>>* places, std::size_t threads);
};

/// The panel of some targets, from that of a cohort which holds them.
Panel panel_for(const std::vector<std::uint32_t>& targets, const Moments& moments,
                std::span<const Panel> panels);

struct PanelSums {
  std::shared_ptr<const Moments> moments;  ///< of degree 1
  std::vector<std::shared_ptr<const AbsorbedFactor>> factors;
  std::vector<Panel> panels;  ///< by cohort

  /// The columns of codes that follow the predictors in a block.
  [[nodiscard]] std::size_t code_columns() const;
  [[nodiscard]] std::vector<std::size_t> sizes() const;

  /// A predictor may be `Panel::zeros`.
  [[nodiscard]] PanelSums select(const std::vector<std::uint32_t>& predictors,
                                 const std::vector<std::uint32_t>& targets) const;

  /// Throws unless both have the same columns and factors.
  [[nodiscard]] PanelSums plus(const PanelSums& other, const Schedule& schedule) const;

  /// All but the moments.
  void append_to(std::string& bytes) const;
  /// Throws std::invalid_argument unless the bytes are those of these moments.
  static PanelSums read(std::shared_ptr<const Moments> moments, std::string_view bytes);
};

}  // namespace sigmafit
