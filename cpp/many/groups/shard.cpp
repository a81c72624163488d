#include "many/groups/shard.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "base/batches.hpp"
#include "base/machine.hpp"

namespace sigmafit {

void Shard::make_new_members() {
  const std::size_t count = keys_.size() - members_.size();
  if (count == 0) return;
  if (plan_.is_wide()) {
    members_.resize(keys_.size());
    held_.resize(keys_.size());
    return;
  }
  double* const sums = slabs_.take(count * plan_.member_size());
  for (std::size_t m = 0; m < count; ++m) members_.push_back(sums + m * plan_.member_size());
}

double* Shard::member_for(std::uint64_t word) {
  const std::size_t id = keys_.insert(word);
  make_new_members();
  return member(id);
}

double* Shard::member(std::size_t id) {
  if (!members_[id]) members_[id] = slabs_.take(plan_.member_size());
  return members_[id];
}

void Shard::add_held(std::size_t id, double* member, ShardWorker& worker) const {
  const std::size_t rows = held_[id].rows();
  if (rows == 0) return;
  Stretches all;
  all.add(0, rows, member);
  worker.members.sum(
      worker.held_reader.read(held_[id], indices(rows), indices(plan_.layout.types.size())), all);
}

double* Shard::sums_of(std::size_t id, ShardWorker& worker) const {
  if (!plan_.is_wide()) return members_[id];
  std::vector<double>& sums = worker.spare_member;
  sums.assign(plan_.member_size(), 0);
  if (members_[id]) std::copy_n(members_[id], sums.size(), sums.begin());
  add_held(id, sums.data(), worker);
  return sums.data();
}

void Shard::sum_or_hold(const Block& block, ShardWorker& worker) {
  Stretches& stretches = worker.stretches;
  const std::size_t row_size = 1 + 2 * block.columns.size();
  for (std::size_t s = 0; plan_.is_wide() && s < worker.groups.size(); ++s) {
    const std::size_t id = worker.groups[s];
    HeldRows& held = held_[id];
    if (2 * (held.rows() + stretches.lengths[s]) * row_size < plan_.member_size()) {
      held.append(block, stretches.starts[s], std::exchange(stretches.lengths[s], 0));
    } else {
      add_held(id, stretches.members[s] = member(id), worker);
      held = {};
    }
  }
  worker.members.sum(block, stretches);
}

bool Shard::add_runs(const Block& block, const BlockKeys& keys, ShardWorker& worker) {
  constexpr std::size_t shortest_mean_run = 16;
  std::vector<std::uint32_t>& starts = worker.ends;
  if (keys.count() != block.rows || plan_.is_wide() || !keys.find_runs(shortest_mean_run, starts))
    return false;
  const std::span<const std::uint64_t> words = keys.words();
  const std::size_t runs = starts.size();
  std::uint32_t* const ids = worker.ids.reserve(runs);
  for (std::size_t r = 0; r < runs; ++r) ids[r] = keys_.insert(words[starts[r]]);
  make_new_members();
  // Two lanes must not hold the same group, and rising numbers rule that out.
  if (std::adjacent_find(ids, ids + runs, std::greater_equal()) != ids + runs) return false;
  starts.push_back(static_cast<std::uint32_t>(block.rows));
  worker.stretches.clear();
  for (std::size_t r = 0; r < runs; ++r) {
    worker.stretches.add(starts[r], starts[r + 1] - starts[r], members_[ids[r]]);
  }
  worker.members.sum(block, worker.stretches);
  return true;
}

/// Gives each group a stretch, and turns each row's group into its place there.
void Shard::arrange(std::span<std::uint32_t> ids, ShardWorker& worker) {
  make_new_members();
  worker.ends.assign(keys_.size(), 0);
  std::uint32_t* const next = worker.ends.data();
  in_batches(
      ids.size(), [=](std::size_t i) { return ids[i]; },
      [=](std::size_t, std::uint32_t id) { ++next[id]; });
  worker.stretches.clear();
  worker.groups.clear();
  for (std::uint32_t group = 0, start = 0; group < keys_.size(); ++group) {
    if (next[group] != 0 && plan_.is_wide()) worker.groups.push_back(group);
    if (next[group] != 0) worker.stretches.add(start, next[group], members_[group]);
    start += std::exchange(next[group], start);
  }
  take_places(next, ids);
}

/// For the columns that `for_each_value_column` visits, `column_stride(rows)` apart.
double* Shard::room_for(std::size_t rows, ShardWorker& worker) const {
  return worker.values.reserve((2 * plan_.layout.types.size() + 1) * column_stride(rows));
}

void Shard::sum_gathered(std::size_t rows, bool has_low, bool weighted, ShardWorker& worker) {
  const std::size_t columns = plan_.layout.types.size();
  const std::size_t stride = column_stride(rows);
  const double* const values = room_for(rows, worker);
  worker.columns.clear();
  for (std::size_t j = 0; j < columns; ++j) {
    const double* lo = values + (columns + j) * stride;
    const bool needs_low = has_low && std::any_of(lo, lo + rows, [](double x) { return x != 0; });
    worker.columns.push_back({values + j * stride, needs_low ? lo : nullptr});
  }
  const double* const weights = weighted ? values + (has_low ? 2 : 1) * columns * stride : nullptr;
  sum_or_hold({0, rows, worker.columns, weights, {}, {}}, worker);
}

void Shard::add(const Block& block, const BlockKeys& keys, ShardWorker& worker) {
  const std::size_t rows = keys.count();
  std::uint32_t* const places = worker.ids.reserve(rows);
  keys_.insert_words(keys.words().data(), 1, rows, places);
  arrange({places, rows}, worker);
  const bool has_low = has_low_words(block);
  double* to = room_for(rows, worker);
  for_each_value_column(block, has_low, [&](const double* values) {
    keys.scatter(values, places, std::exchange(to, to + column_stride(rows)), 1);
  });
  sum_gathered(rows, has_low, block.weights != nullptr, worker);
}

/// Hashing spreads keys evenly, so one shard shows about how many there are before any takes
/// memory.
void Shard::check_size() const {
  const auto own = static_cast<double>(keys_.size());
  const double fewest = (own - 6 * std::sqrt(own)) * shard_count;
  const double likely = own * shard_count;
  if (fewest > static_cast<double>(most_groups)) throw TooManyGroups(likely);
  const std::size_t size =
      (plan_.is_wide() ? 0 : plan_.member_size()) + plan_.targets() * plan_.result_layout().size;
  if (fewest > likely / 2)
    check_memory("the groups", likely * static_cast<double>(size * sizeof(double)));
}

void Shard::add(std::span<const RoutedRows* const> batches, std::size_t shard,
                ShardWorker& worker) {
  std::size_t rows = 0;
  bool has_low = false;
  bool weighted = false;
  for (const RoutedRows* batch : batches) {
    rows += batch->rows_in(shard);
    has_low = has_low || batch->has_low;
    weighted = weighted || batch->weighted;
  }
  if (rows == 0) return;

  std::uint32_t* const ids = worker.ids.reserve(rows);
  std::uint32_t* id = ids;
  for (std::size_t b = 0; b < batches.size(); id += batches[b++]->rows_in(shard)) {
    batches[std::min(b + 4, batches.size() - 1)]->prefetch_rows(shard);
    const RoutedRows& batch = *batches[b];
    keys_.insert_words(batch.first_row(shard), batch.width, batch.rows_in(shard), id);
  }
  check_size();
  arrange({ids, rows}, worker);

  const std::size_t columns = plan_.layout.types.size();
  const std::size_t words = (has_low ? 2 : 1) * columns;
  const std::size_t stride = column_stride(rows);
  double* const values = room_for(rows, worker);
  const std::uint32_t* places = ids;
  for (const RoutedRows* batch : batches) {
    const double* const first = batch->first_row(shard) + 1;
    const std::size_t count = batch->rows_in(shard);
    const std::size_t width = batch->width;
    const auto place_of = [=](std::size_t i) { return places[i]; };
    const auto gather = [&](double* to, bool is_there, std::size_t cell, double otherwise) {
      in_batches(count, place_of, [=](std::size_t i, std::uint32_t place) {
        to[place] = is_there ? first[i * width + cell] : otherwise;
      });
    };
    std::size_t j = 0;
    for (; j + 2 <= columns; j += 2) {
      in_batches(count, place_of, [=](std::size_t i, std::uint32_t place) {
        values[j * stride + place] = first[i * width + j];
        values[(j + 1) * stride + place] = first[i * width + j + 1];
      });
    }
    for (; j < words; ++j) gather(values + j * stride, j < columns || batch->has_low, j, 0);
    if (weighted) gather(values + words * stride, batch->weighted, width - 2, 1);
    places += count;
  }
  sum_gathered(rows, has_low, weighted, worker);
}

}  // namespace sigmafit
