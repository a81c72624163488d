// The levels of an absorbed factor, which may be the product of several columns.
#pragma once

#include "moments/serialize.hpp"
#include "pass/codes.hpp"

namespace sigmafit {

/// Levels are numbered by their first usable rows, so their order does not depend on the threads.
struct AbsorbedFactor {
  /// The code of a label that a column has not seen, and the level of a row with such a code.
  static constexpr double unseen = -1;
  static constexpr std::uint32_t no_level = KeyIndex::absent;

  std::vector<std::shared_ptr<Codes>> columns;  ///< closed; they are never changed again
  /// For each further column: the level so far in the upper half of a word, and its code.
  std::vector<KeyIndex> products;

  [[nodiscard]] std::size_t size() const {
    return products.empty() ? columns[0]->size() : products.back().size();
  }

  /// From the codes of its columns. A missing or unseen one gives `no_level`.
  void find_levels(const Column* codes, std::size_t rows, std::uint32_t* levels) const;

  /// A level's code in one column.
  [[nodiscard]] std::uint32_t code_of(std::uint32_t level, std::size_t column) const;

  /// These levels, and then any others. `places` gets where each of the other's is.
  [[nodiscard]] AbsorbedFactor joined(const AbsorbedFactor& other,
                                      std::vector<std::uint32_t>& places) const;

  void append_to(std::string& bytes) const;
  static AbsorbedFactor read(WordReader& reader);
};

/// Numbers a factor's levels during the pass.
class LevelCounter {
 public:
  explicit LevelCounter(std::vector<std::shared_ptr<Codes>> columns);

  [[nodiscard]] std::size_t columns() const { return orders_.size(); }
  [[nodiscard]] std::size_t size() const {
    return factor_.products.empty() ? orders_[0].size() : factor_.products.back().size();
  }

  /// `codes` holds `rows` for each column. The first column's become the levels.
  void number(std::uint32_t* codes, std::size_t rows);

  /// Call it once, when no coder is running.
  AbsorbedFactor take();

 private:
  AbsorbedFactor factor_;
  std::vector<std::vector<std::uint32_t>> orders_;  ///< by column: the codes as they came
  std::vector<std::vector<std::uint32_t>> places_;  ///< by column and code: its place there, plus 1
  std::vector<std::uint64_t> words_;
};

}  // namespace sigmafit
