// The groups of a block's rows.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "pass/key_index.hpp"

namespace sigmafit {

/// Replaces each id by `next[id]++`.
void take_places(std::uint32_t* next, std::span<std::uint32_t> ids);

/// The rows of a block that are in some group, and the words of their groups.
class BlockKeys {
 public:
  void read(const Block& block);

  [[nodiscard]] std::size_t count() const { return words_.size(); }
  [[nodiscard]] std::span<const std::uint64_t> words() const { return words_; }

  /// Whether the words come in runs. If so, `starts` has the first of each.
  bool find_runs(std::size_t shortest_mean_run, std::vector<std::uint32_t>& starts) const;

  /// About how many groups rows like these come from, by a sample of `size` of them. It depends on
  /// the rows alone.
  std::size_t estimate_groups(std::size_t size);

  /// Copies the value of keyed row i to `to[places[i] * step]`. Null stands for zeros.
  void scatter(const double* values, const std::uint32_t* places, double* to,
               std::size_t step) const;

  /// The row of each word, or null if all rows have one.
  [[nodiscard]] const std::uint32_t* rows() const {
    return words_.data() == present_.data() ? rows_.data() : nullptr;
  }

 private:
  std::span<const std::uint64_t> words_;
  Buffer<std::uint32_t> rows_;
  Buffer<std::uint64_t> present_;
  std::vector<std::uint64_t> sampled_;
  std::vector<std::uint16_t> sightings_;
};

}  // namespace sigmafit
