#include "many/windows/sorted_rows.hpp"

#include <stdexcept>

#include "base/machine.hpp"

namespace sigmafit {

std::size_t SortedRows::still_needed() const {
  std::size_t count = 0;
  for (const Group group : groups) count += group.end - group.needed;
  return count;
}

/// A counting sort. Rows without a group go to the place past the last, which it returns.
std::size_t SortedRows::arrange(const Batch& batch, std::size_t group_count) {
  const std::size_t most = still_needed() + batch.rows + 1;
  if (most >= UINT32_MAX) throw std::length_error("the windows hold over 4 billion rows");
  check_memory("the rows of the windows",
               3.0 * sizeof(double) * static_cast<double>(most) * static_cast<double>(width_ + 3));
  std::swap(earlier_, groups);
  earlier_.resize(group_count);
  groups.assign(group_count, {});
  if (batch.groups.empty()) groups[0].end = batch.rows;
  for (const auto group : batch.groups) {
    if (group != Batch::no_group) ++groups[group].end;
  }
  std::uint32_t total = 0;
  for (std::size_t g = 0; g < group_count; ++g) {
    const std::uint32_t first_new = total + (earlier_[g].end - earlier_[g].needed);
    const std::uint32_t end = first_new + groups[g].end;
    groups[g] = {total, first_new, batch.groups.empty() ? end : first_new};
    total = end;
  }
  destinations_.resize(batch.groups.size());
  for (std::size_t i = 0; i < batch.groups.size(); ++i)
    destinations_[i] = batch.groups[i] == Batch::no_group ? total : groups[batch.groups[i]].end++;
  return total;
}

/// Values that are absent count as 0, and stay absent while all are.
template <class T, class Of>
void SortedRows::refill(Values<T>& values, const Batch& batch, Of values_of) const {
  const auto lacks = [&](const Batch::Slice& slice) { return values_of(*slice.piece).empty(); };
  if (!values.data && std::ranges::all_of(batch.slices, lacks)) return;
  T* const to = values.spare.reserve(block.rows + block.rows / 8 + 1);
  if (!values.data || std::ranges::any_of(batch.slices, lacks)) std::fill_n(to, block.rows, T{});
  for (std::size_t g = 0; values.data && g < groups.size(); ++g)
    std::copy(values.data + earlier_[g].needed, values.data + earlier_[g].end,
              to + groups[g].needed);
  std::size_t row = 0;
  for (const Batch::Slice& slice : batch.slices) {
    const std::size_t count = slice.end - slice.begin;
    if (!lacks(slice)) {
      const T* const from = &values_of(*slice.piece)[slice.begin];
      if (destinations_.empty()) {
        std::copy_n(from, count, to + groups[0].first_new + row);
      } else {
        for (std::size_t i = 0; i < count; ++i) to[destinations_[row + i]] = from[i];
      }
    }
    row += count;
  }
  std::swap(values.own, values.spare);
  values.data = to;
}

void SortedRows::take(const Batch& batch, std::size_t group_count, const Schedule& schedule) {
  block.rows = arrange(batch, group_count);
  std::uint32_t* const own_places = places_.reserve(block.rows + block.rows / 8 + 1);
  const auto task = [&](std::size_t number) {
    if (number >= 2) {
      refill(words_[number - 2], batch,
             [&](const RowPiece& piece) -> const auto& { return piece.words[number - 2]; });
    } else if (number == 1) {
      for (std::uint32_t i = 0; i < batch.rows; ++i)
        own_places[destinations_.empty() ? groups[0].first_new + i : destinations_[i]] = i;
    } else if (has_times_) {
      refill(times_, batch, [](const RowPiece& piece) -> const auto& { return piece.times; });
    }
  };
  run_tasks(2 + words_.size(), [&] { return task; },
            {block.rows * width_ < 100'000 ? 1 : schedule.threads, schedule.heartbeat});
  columns_.clear();
  for (std::size_t j = 0; j < width_; ++j)
    columns_.push_back({words_[j].data, words_[width_ + j].data});
  block.columns = columns_;
  block.weights = words_.back().data;
  times = times_.data;
  places = own_places;
}

}  // namespace sigmafit
