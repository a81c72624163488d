#include "many/groups/routed_rows.hpp"

#include <algorithm>
#include <numeric>

namespace sigmafit {
namespace {

void prefetch(const void* start, std::size_t bytes) {
  for (std::size_t i = 0; i < std::min<std::size_t>(bytes + 56, 4096); i += 64) {
    __builtin_prefetch(static_cast<const char*>(start) + i);
  }
}

}  // namespace

void RoutedRows::fill(const Block& block, const BlockKeys& keys, Slabs& slabs,
                      Buffer<std::uint32_t>& place_storage) {
  const std::span<const std::uint64_t> words = keys.words();
  const std::size_t rows = words.size();
  has_low = has_low_words(block);
  weighted = block.weights != nullptr;
  values_at = keys.has_bytes() ? 2 : 1;
  const std::size_t step = width =
      values_at + block.columns.size() * (has_low ? 2 : 1) + (weighted ? 1 : 0);
  // With a row to spare, so that even a last shard without rows starts inside.
  if (cells_.size() < (rows + 1) * step) {
    const std::size_t size = std::max((rows + 1) * step, 2 * cells_.size());
    cells_ = {slabs.take(size), size};
  }
  double* const cells = cells_.data();

  std::uint32_t* const places = place_storage.reserve(rows);
  std::array<std::uint32_t, shard_count> next{};
  for (std::size_t i = 0; i < rows; ++i) {
    __builtin_prefetch(cells + i * step, 1, 2);
    ++next[places[i] = static_cast<std::uint32_t>(shard_of(words[i]))];
  }
  std::partial_sum(next.begin(), next.end(), starts_.begin() + 1);
  std::copy_n(starts_.begin(), shard_count, next.begin());

  // Most rows have two values, and are then complete after one visit.
  const bool is_whole = rows == block.rows && block.columns.size() >= 2;
  const double* const first = block.columns.front().hi;
  const double* const second = block.columns[is_whole ? 1 : 0].hi;
  for (std::size_t i = 0, at = values_at; i < rows; ++i) {
    double* const row = cells + (places[i] = next[places[i]]++) * step;
    row[0] = std::bit_cast<double>(words[i]);
    if (!is_whole) continue;
    row[at] = first[i];
    row[at + 1] = second[i];
  }

  std::size_t cell = values_at;
  for_each_value_column(block, has_low, [&](const double* values) {
    if (!is_whole || cell >= values_at + 2) keys.scatter(values, places, cells + cell, step);
    ++cell;
  });
  key_bytes_.clear();
  if (keys.has_bytes()) copy_key_bytes(keys, places);
}

/// In the order of the rows, so that a shard reads its keys' bytes in one stretch too.
void RoutedRows::copy_key_bytes(const BlockKeys& keys, const std::uint32_t* places) {
  std::array<std::uint64_t, shard_count + 1> next{};
  for (std::size_t i = 0; i < keys.count(); ++i) {
    next[shard_of(keys.key(i).word) + 1] += keys.key(i).bytes.size();
  }
  std::partial_sum(next.begin(), next.end(), next.begin());
  key_bytes_.resize(next.back());
  for (std::size_t i = 0; i < keys.count(); ++i) {
    const Key key = keys.key(i);
    std::uint64_t& offset = next[shard_of(key.word)];
    cells_[places[i] * width + 1] = std::bit_cast<double>(offset << 24U | key.bytes.size());
    copy_bytes(key.bytes, &key_bytes_[offset]);
    offset += key.bytes.size();
  }
}

void RoutedRows::prefetch_rows(std::size_t shard) const {
  prefetch(first_row(shard), rows_in(shard) * width * sizeof(double));
}

void RoutedRows::prefetch_keys(std::size_t shard) const {
  if (key_bytes_.empty() || rows_in(shard) == 0) return;
  const std::string_view first = key_with_bytes(first_row(shard)).bytes;
  prefetch(first.data(), rows_in(shard) * first.size());
}

}  // namespace sigmafit
