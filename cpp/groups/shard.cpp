#include "groups/shard.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace sigmafit {

void RoutedRows::fill(const Block& block, const BlockKeys& keys, bool by_shard) {
  const std::size_t rows = keys.count();
  const std::size_t columns = block.columns.size();
  has_low_ = std::ranges::any_of(block.columns, [](Column column) { return column.lo != nullptr; });
  weighted_ = block.weights != nullptr;
  values_at_ = keys.has_bytes() ? 2 : 1;
  const std::size_t width = width_ =
      values_at_ + columns * (has_low_ ? 2 : 1) + (weighted_ ? 1 : 0);
  double* const cells = cells_ = storage_.reserve(rows * width);

  thread_local std::vector<std::uint32_t> place_storage;
  place_storage.resize(rows);
  std::uint32_t* const places = place_storage.data();
  starts_.assign(shards + 1, by_shard ? 0 : static_cast<std::uint32_t>(rows));
  starts_[0] = 0;
  if (by_shard) {
    for (std::size_t i = 0; i < rows; ++i)
      places[i] = static_cast<std::uint32_t>(shard_of(keys.key(i)));
    for (std::size_t i = 0; i < rows; ++i) ++starts_[places[i] + 1];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    std::vector<std::uint32_t> next = starts_;
    for (std::size_t i = 0; i < rows; ++i) places[i] = next[places[i]]++;
  } else {
    std::iota(places, places + rows, 0);
  }

  std::size_t cell = 0;
  const auto put = [&](auto value_of) {
    double* const to = cells + cell++;
    for (std::size_t i = 0; i < rows; ++i) to[places[i] * width] = value_of(i);
  };
  const auto put_column = [&](const double* values) {
    if (values && rows == block.rows) return put([values](std::size_t i) { return values[i]; });
    put([&](std::size_t i) { return values ? values[keys.row(i)] : 0; });
  };
  put([&](std::size_t i) { return std::bit_cast<double>(keys.key(i).word); });
  key_bytes_.clear();
  if (keys.has_bytes()) {
    // In the order of the rows, so that a shard reads its keys' bytes in one stretch too.
    put([](std::size_t i) { return static_cast<double>(i); });
    std::uint64_t size = 0;
    for (std::size_t i = 0; i < rows; ++i) size += keys.key(i).bytes.size();
    key_bytes_.resize(size);
    size = 0;
    for (double* where = cells + 1; where < cells + rows * width; where += width) {
      const std::string_view bytes = keys.key(static_cast<std::size_t>(*where)).bytes;
      *where = std::bit_cast<double>(size << 24U | bytes.size());
      size += bytes.copy(&key_bytes_[size], bytes.size());
    }
  }
  for (const Column column : block.columns) put_column(column.hi);
  for (std::size_t j = 0; has_low_ && j < columns; ++j) put_column(block.columns[j].lo);
  if (weighted_) put_column(block.weights);
}

Key RoutedRows::key_of(const double* row) const {
  const auto word = std::bit_cast<std::uint64_t>(row[0]);
  if (values_at_ == 1) return {word, {}};
  const auto where = std::bit_cast<std::uint64_t>(row[1]);
  return {word, {key_bytes_.data() + (where >> 24U), where & max_key_bytes}};
}

double* Shard::member(Key key, const Family& family) {
  const std::size_t id = keys_.insert(key);
  sums_.resize(keys_.size() * family.member_size());
  return member(id, family);
}

bool Shard::add_runs(const Block& block, const BlockKeys& keys, const Family& family,
                     ShardWorker& worker) {
  constexpr std::size_t shortest_mean_run = 16;
  if (keys.count() != block.rows) return false;
  std::vector<std::uint32_t>& starts = worker.ends;
  starts.assign(1, 0);
  for (std::uint32_t i = 1; i < block.rows; ++i) {
    if (keys.key(i).word == keys.key(i - 1).word && keys.key(i).bytes == keys.key(i - 1).bytes)
      continue;
    starts.push_back(i);
    if (starts.size() > i / shortest_mean_run + 8) return false;
  }
  const std::size_t runs = starts.size();
  std::uint32_t* const ids = worker.ids.reserve(runs);
  for (std::size_t r = 0; r < runs; ++r) ids[r] = keys_.insert(keys.key(starts[r]));
  sums_.resize(keys_.size() * family.member_size());
  // Two lanes must not hold the same group, and rising numbers rule that out.
  if (std::adjacent_find(ids, ids + runs, std::greater_equal()) != ids + runs) return false;
  starts.push_back(static_cast<std::uint32_t>(block.rows));
  worker.stretches.clear();
  for (std::size_t r = 0; r < runs; ++r)
    worker.stretches.add(starts[r], starts[r + 1] - starts[r], member(ids[r], family));
  worker.members.sum(block, worker.stretches);
  return true;
}

void Shard::add(std::span<const RoutedRows* const> batches, std::size_t shard, const Family& family,
                ShardWorker& worker) {
  std::size_t rows = 0;
  bool has_low = false;
  bool weighted = false;
  for (const RoutedRows* batch : batches) {
    rows += batch->starts_[shard + 1] - batch->starts_[shard];
    has_low = has_low || batch->has_low_;
    weighted = weighted || batch->weighted_;
  }
  if (rows == 0) return;
  const auto stretch_of = [shard](const RoutedRows* batch) {
    return std::pair(batch->cells_ + batch->starts_[shard] * batch->width_,
                     batch->cells_ + batch->starts_[shard + 1] * batch->width_);
  };

  std::uint32_t* const ids = worker.ids.reserve(rows);
  std::uint32_t* id = ids;
  for (std::size_t b = 0; b < batches.size(); ++b) {
    // The stretches are too short for the CPU to see the next one coming.
    constexpr std::size_t lead = 2;
    const auto [ahead, ahead_end] = stretch_of(batches[std::min(b + lead, batches.size() - 1)]);
    for (const double* line = ahead; line < std::min(ahead_end, ahead + 512); line += 8)
      __builtin_prefetch(line);
    const RoutedRows& batch = *batches[b];
    const auto [begin, end] = stretch_of(&batch);
    const std::size_t width = batch.width_;
    if (batch.values_at_ == 1) {
      for (const double* row = begin; row < end; row += width)
        *id++ = keys_.insert({std::bit_cast<std::uint64_t>(*row), {}});
    } else {
      for (const double* row = begin; row < end; row += width)
        *id++ = keys_.insert(batch.key_of(row));
    }
  }
  sums_.resize(keys_.size() * family.member_size());

  std::vector<std::uint32_t>& next = worker.ends;
  next.assign(keys_.size(), 0);
  for (std::size_t i = 0; i < rows; ++i) ++next[ids[i]];
  worker.stretches.clear();
  for (std::uint32_t group = 0, start = 0; group < next.size(); ++group) {
    if (next[group] != 0) worker.stretches.add(start, next[group], member(group, family));
    start += std::exchange(next[group], start);
  }
  for (std::size_t i = 0; i < rows; ++i) ids[i] = next[ids[i]]++;

  const std::size_t columns = family.layout.types.size();
  const std::size_t stride = column_stride(rows);
  double* const values = worker.values.reserve(((has_low ? 2 : 1) * columns + 1) * stride);
  double* const weights = values + (has_low ? 2 : 1) * columns * stride;
  const std::uint32_t* places = ids;
  for (const RoutedRows* batch : batches) {
    const double* const first = stretch_of(batch).first + batch->values_at_;
    const std::size_t count = batch->starts_[shard + 1] - batch->starts_[shard];
    const std::size_t width = batch->width_;
    const auto gather = [&](double* to, bool is_there, std::size_t cell, double otherwise) {
      for (std::size_t i = 0; i < count; ++i)
        to[places[i]] = is_there ? first[i * width + cell] : otherwise;
    };
    for (std::size_t j = 0; j < (has_low ? 2 : 1) * columns; ++j)
      gather(values + j * stride, j < columns || batch->has_low_, j, 0);
    if (weighted) gather(weights, batch->weighted_, width - batch->values_at_ - 1, 1);
    places += count;
  }

  worker.columns.clear();
  for (std::size_t j = 0; j < columns; ++j) {
    const double* lo = values + (columns + j) * stride;
    const bool needs_low = has_low && std::any_of(lo, lo + rows, [](double x) { return x != 0; });
    worker.columns.push_back({values + j * stride, needs_low ? lo : nullptr});
  }
  worker.members.sum({0, rows, worker.columns, weighted ? weights : nullptr, {}, {}},
                     worker.stretches);
}

}  // namespace sigmafit
