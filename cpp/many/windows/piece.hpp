// A copy of some consecutive rows, which waits for its batch.
#pragma once

#include <string>
#include <vector>

#include "many/windows/reach.hpp"
#include "pass/block.hpp"

namespace sigmafit {

/// What a block's keys are for, in this order.
struct KeyRoles {
  std::size_t groups = 0;
  bool has_time = false;
  std::size_t kept = 0;  ///< are only copied to the output
};

struct RowPiece {
  static constexpr Time no_time = -(Time{1} << 120U);

  void append(const Block& block, KeyRoles roles);
  /// Keeps its room.
  void clear();

  /// Of the kept keys, which count row by row.
  [[nodiscard]] std::string_view cell(std::size_t i) const {
    const std::size_t start = i == 0 ? 0 : cell_ends[i - 1];
    return std::string_view(cells).substr(start, cell_ends[i] - start);
  }

  std::size_t rows = 0;
  /// The columns' high words, their low words, and the weights. Those that are absent are empty.
  std::vector<std::vector<double>> words;
  std::vector<std::uint64_t> groups;
  std::vector<Time> times;
  std::string cells;
  std::vector<std::size_t> cell_ends;
};

}  // namespace sigmafit
