// Sums per level, or per combination of levels: what the dummy columns of a design would give.
#pragma once

#include <span>
#include <string>

#include "base/zeroed_array.hpp"
#include "moments/moments.hpp"
#include "moments/products.hpp"
#include "moments/serialize.hpp"

namespace sigmafit {

/// The coordinates that the variables are summed in, and the unit of the weights.
struct TallyScalings {
  std::vector<Scaling> variables;
  double weight_exponent = 0;

  /// Near the means of these sums and in their units, with any origins of `old` that are as good.
  static TallyScalings around(const Sums& sums, const TallyScalings& old, std::size_t degree);

  void append_to(std::string& bytes) const;
  static TallyScalings read(WordReader& reader, const Sums& sums);
};

/// The weighted sums of some monomials in each of some cells.
class CellSums {
 public:
  explicit CellSums(std::shared_ptr<const Products> products)
      : products_(std::move(products)), stride_(tally_stride(products_->size())) {}

  [[nodiscard]] const std::shared_ptr<const Products>& products() const { return products_; }
  [[nodiscard]] std::size_t cells() const { return words_.size() / (2 * stride_); }
  [[nodiscard]] std::size_t stride() const { return stride_; }
  /// New cells are empty.
  void resize(std::size_t cells) { words_.grow_to(2 * stride_ * cells, "the sums per level"); }
  double* data() { return words_.data(); }
  [[nodiscard]] const double* data() const { return words_.data(); }

  [[nodiscard]] DD at(std::size_t cell, std::size_t monomial) const {
    const double* const hi = data() + 2 * stride_ * cell + monomial;
    return two_sum(*hi, hi[stride_]);
  }
  void set(std::size_t cell, std::size_t monomial, DD value) {
    double* const hi = data() + 2 * stride_ * cell + monomial;
    *hi = value.hi;
    hi[stride_] = value.lo;
  }
  void add(std::size_t cell, const CellSums& other, std::size_t other_cell);
  void prefetch(std::size_t cell) const { __builtin_prefetch(data() + 2 * stride_ * cell, 1); }

  void move(const TallyScalings& from, const TallyScalings& to);

 private:
  std::shared_ptr<const Products> products_;
  std::size_t stride_;
  ZeroedArray words_;
};

/// Cells are sorted by their levels, and all have rows.
struct Tally {
  std::vector<std::uint32_t> factors;  ///< rising; none for products that the Moments lack
  std::vector<std::uint32_t> levels;   ///< of each cell, for each factor
  CellSums sums;

  [[nodiscard]] std::span<const std::uint32_t> levels_of(std::size_t cell) const {
    return std::span(levels).subspan(cell * factors.size(), factors.size());
  }
  /// Renumbers each factor's levels, and adds the cells that then are alike.
  void sort(const std::vector<std::vector<std::uint32_t>>& new_levels);
};

/// Those of one target, which is the last variable.
struct TargetTallies {
  TallyScalings scalings;
  std::vector<Tally> tables;
};

/// The sufficient statistics of a formula, as a value. They add by label.
struct TermSums {
  std::shared_ptr<const Moments> moments;        ///< of the variables
  std::vector<std::vector<std::string>> labels;  ///< of each factor's levels, in the order of bytes
  std::vector<TargetTallies> targets;

  [[nodiscard]] TermSums of_targets(const std::vector<std::uint32_t>& chosen) const;

  /// Throws unless both have the same tables.
  [[nodiscard]] TermSums plus(TermSums other) const;
};

/// The sums of one target's rows alone.
Sums sums_of_target(const Moments& moments, std::size_t target);

/// Appends all but the moments.
void serialize_tallies(const TermSums& sums, std::string& bytes);

/// Throws std::invalid_argument unless the bytes are tallies of these moments.
TermSums deserialize_tallies(std::shared_ptr<const Moments> moments, std::string_view bytes);

}  // namespace sigmafit
