// Says which group each row is in, from its keys.
#pragma once

#include <deque>

#include "pass/levels.hpp"
#include "pass/screen.hpp"
#include "pass/stage.hpp"

namespace sigmafit {

/// The levels of some columns of keys. A group's word is that of its one key, or else stands for
/// the words of all.
class GroupLevels {
 public:
  explicit GroupLevels(std::size_t columns) : columns_(columns) {}

  [[nodiscard]] std::size_t columns() const { return columns_.size(); }
  Levels& column(std::size_t j) { return columns_[j]; }
  [[nodiscard]] const Levels& column(std::size_t j) const { return columns_[j]; }

  /// From the words of several columns, row by row, to those of their groups.
  void combine(std::span<const std::uint64_t> words, std::uint64_t* groups, NewLevels policy);
  void split(std::uint64_t group, std::uint64_t* words) const;

 private:
  std::deque<Levels> columns_;
  Levels combinations_;
};

/// Sets a block's `groups` from its first keys. Throws BadValue for an infinite key, and for a
/// missing one if `missing` says so.
class GroupKeys : public Stage {
 public:
  GroupKeys(GroupLevels& levels, NewLevels policy, Missing missing)
      : levels_(levels), policy_(policy), missing_(missing) {}

  [[nodiscard]] Layout layout_after(Layout input) const override;
  [[nodiscard]] std::size_t products_per_row() const override { return 10 * levels_.columns(); }
  std::unique_ptr<Worker> worker() override;

 private:
  class Coder;

  GroupLevels& levels_;
  NewLevels policy_;
  Missing missing_;
};

}  // namespace sigmafit
