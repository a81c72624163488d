#include "many/groups/routed_rows.hpp"

#include <algorithm>
#include <numeric>

#include "base/batches.hpp"

namespace sigmafit {

void RoutedRows::fill(const Block& block, const BlockKeys& keys, Slabs& slabs,
                      Buffer<std::uint32_t>& place_storage) {
  const std::span<const std::uint64_t> words = keys.words();
  const std::size_t rows = words.size();
  has_low = has_low_words(block);
  weighted = block.weights != nullptr;
  const std::size_t step = width =
      1 + block.columns.size() * (has_low ? 2 : 1) + (weighted ? 1 : 0);
  // With a row to spare, so that even a last shard without rows starts inside.
  if (cells_.size() < (rows + 1) * step) {
    const std::size_t size = std::max((rows + 1) * step, 2 * cells_.size());
    cells_ = {slabs.take(size), size};
  }
  double* const cells = cells_.data();

  std::uint32_t* const places = place_storage.reserve(rows);
  std::array<std::uint32_t, shard_count> next{};
  in_batches(
      rows, [=](std::size_t i) { return std::uint32_t{key_word::hash_of(words[i])}; },
      [=, &next](std::size_t i, std::uint32_t shard) {
        if (i % 2 == 0) __builtin_prefetch(cells + i * step, 1, 2);
        ++next[places[i] = shard];
      });
  std::partial_sum(next.begin(), next.end(), starts_.begin() + 1);
  std::copy_n(starts_.begin(), shard_count, next.begin());

  take_places(next.data(), {places, rows});

  // Most rows have two values, and are then complete after one visit.
  const bool is_whole = block.columns.size() >= 2;
  const std::uint32_t* const keyed = keys.rows();
  const double* const first = block.columns.front().hi;
  const double* const second = block.columns[is_whole ? 1 : 0].hi;
  in_batches(
      rows, [=](std::size_t i) { return cells + places[i] * step; },
      [=](std::size_t i, double* row) {
        row[0] = std::bit_cast<double>(words[i]);
        if (!is_whole) return;
        row[1] = first[keyed ? keyed[i] : i];
        row[2] = second[keyed ? keyed[i] : i];
      });

  std::size_t cell = 1;
  for_each_value_column(block, has_low, [&](const double* values) {
    if (!is_whole || cell > 2) keys.scatter(values, places, cells + cell, step);
    ++cell;
  });
}

void RoutedRows::prefetch_rows(std::size_t shard) const {
  const auto* start = reinterpret_cast<const char*>(first_row(shard));
  const std::size_t bytes = rows_in(shard) * width * sizeof(double);
  for (std::size_t i = 0; i < std::min<std::size_t>(bytes + 56, 4096); i += 64) {
    __builtin_prefetch(start + i);
  }
}

}  // namespace sigmafit
