// Rows on their way to the shards that own their groups.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "many/groups/keys.hpp"
#include "many/groups/slabs.hpp"

namespace sigmafit {

constexpr std::size_t shard_bits = 8;
constexpr std::size_t shard_count = std::size_t{1} << shard_bits;

inline std::size_t shard_of(std::uint64_t word) { return scrambled(word) >> (64 - shard_bits); }

/// A block's keyed rows, sorted by shard and otherwise in input order. A row's cells are its key's
/// word, where its key's bytes are if it has any, its values, their low words if any, and its
/// weight.
class RoutedRows {
 public:
  /// `place_storage` is a workspace.
  void fill(const Block& block, const BlockKeys& keys, Slabs& slabs,
            Buffer<std::uint32_t>& place_storage);

  [[nodiscard]] std::size_t bytes() const {
    return starts_.back() * width * sizeof(double) + key_bytes_.size();
  }

  [[nodiscard]] std::size_t rows_in(std::size_t shard) const {
    return starts_[shard + 1] - starts_[shard];
  }
  [[nodiscard]] const double* first_row(std::size_t shard) const {
    return &cells_[starts_[shard] * width];
  }

  /// A shard's rows are too few for the CPU to see the next block's coming.
  void prefetch_rows(std::size_t shard) const;
  /// The same for their keys' bytes, once the rows have arrived.
  void prefetch_keys(std::size_t shard) const;

  [[nodiscard]] Key key_with_bytes(const double* row) const {
    const auto where = std::bit_cast<std::uint64_t>(row[1]);
    return {std::bit_cast<std::uint64_t>(row[0]),
            {key_bytes_.data() + (where >> 24U), where & max_key_bytes}};
  }

  std::size_t width = 0, values_at = 0;
  bool has_low = false, weighted = false;

 private:
  void copy_key_bytes(const BlockKeys& keys, const std::uint32_t* places);

  std::array<std::uint32_t, shard_count + 1> starts_{};
  std::span<double> cells_;
  std::string key_bytes_;
};

}  // namespace sigmafit
