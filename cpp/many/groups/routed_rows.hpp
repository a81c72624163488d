// Rows on their way to the shards that own their groups.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>

#include "base/buffer.hpp"
#include "many/groups/keys.hpp"
#include "many/groups/slabs.hpp"

namespace sigmafit {

/// One for each value of a key's hash.
constexpr std::size_t shard_count = 256;

/// A block's keyed rows, sorted by shard and otherwise in input order. A row's cells are its key's
/// word, its values, their low words if any, and its weight.
class RoutedRows {
 public:
  /// `place_storage` is a workspace.
  void fill(const Block& block, const BlockKeys& keys, Slabs& slabs,
            Buffer<std::uint32_t>& place_storage);

  [[nodiscard]] std::size_t bytes() const { return starts_.back() * width * sizeof(double); }

  [[nodiscard]] std::size_t rows_in(std::size_t shard) const {
    return starts_[shard + 1] - starts_[shard];
  }
  [[nodiscard]] const double* first_row(std::size_t shard) const {
    return &cells_[starts_[shard] * width];
  }

  /// A shard's rows are too few for the CPU to see the next block's coming.
  void prefetch_rows(std::size_t shard) const;

  std::size_t width = 0;
  bool has_low = false, weighted = false;

 private:
  std::array<std::uint32_t, shard_count + 1> starts_{};
  std::span<double> cells_;
};

}  // namespace sigmafit
