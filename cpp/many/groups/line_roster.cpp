#include "many/groups/line_roster.hpp"

#include <algorithm>
#include <cmath>

namespace sigmafit {
namespace {

/// Rounding a group's exact sums takes about as long as routing so many rows.
constexpr std::size_t fewest_rows_each = 64;

}  // namespace

LineRoster::LineRoster(GroupTable& table, std::optional<std::size_t> rows)
    : table_(table),
      most_groups_(
          ExactLines::suits(table.plan())
              ? std::min(LineTable::most_groups, rows.value_or(SIZE_MAX) / fewest_rows_each)
              : 0) {}

bool LineRoster::looks_suitable(const Block& block) const {
  constexpr std::size_t fewest_rows = 512;
  constexpr std::size_t shortest_mean_run = 3;
  if (block.rows < fewest_rows) return false;
  BlockKeys keys;
  keys.read(block);
  std::vector<std::uint32_t> starts;
  if (keys.count() < fewest_rows || keys.find_runs(shortest_mean_run, starts)) return false;
  // At the limit, this sample has some 200 repeats, which tells it within a tenth.
  const auto sample = static_cast<std::size_t>(20 * std::sqrt(most_groups_));
  return keys.estimate_groups(std::min(sample, keys.count())) <= most_groups_;
}

bool LineRoster::admits(std::size_t piece, const Block& first_block) {
  if (most_groups_ == 0) return false;
  const bool is_suitable = piece == 0 && looks_suitable(first_block);
  std::unique_lock lock(mutex_);
  if (piece == 0) {
    has_started_ = true;
    end_ = is_suitable ? SIZE_MAX : 0;
    progressed_.notify_all();
  }
  const std::size_t known = piece / 2;
  const auto is_decided = [&] { return has_started_ && (committed_ >= known || end_ != SIZE_MAX); };
  while (!progressed_.wait_for(lock, Pacer::interval, is_decided)) {
    lock.unlock();
    pulse();  // throws if an earlier piece has failed
    lock.lock();
  }
  return known < end_;
}

void LineRoster::commit(std::span<const std::uint64_t> words) {
  if (most_groups_ == 0) return;
  // A word that is new to the pass was new to its thread, so their order is that of the rows.
  std::vector<std::uint32_t> ids(words.size());
  keys_.insert_words(words.data(), 1, words.size(), ids.data());
  while (members_.size() < keys_.size())
    members_.push_back(table_.member_for(keys_.word(members_.size())));
  {
    const std::scoped_lock lock(mutex_);
    ++committed_;
    // A block cannot show that keys drift, or that most of them are rare.
    if (keys_.size() > most_groups_ + most_groups_ / 4) end_ = std::min(end_, committed_);
    has_started_ = true;  // even if the first piece had no rows
  }
  progressed_.notify_all();
}

void LineRoster::merge(const Schedule& schedule) {
  constexpr std::size_t batch = 128;
  constexpr std::size_t worth_a_thread = 1000;
  const std::size_t count = members_.size();
  if (count == 0) return;
  const auto make_task = [&] {
    return [&, worker = std::make_shared<MemberWorker>(table_.plan())](std::size_t task) {
      const std::size_t first = task * batch;
      const std::size_t size = std::min(batch, count - first);
      ExactLines::merge(threads_, {keys_.words() + first, size}, {&members_[first], size},
                        table_.plan(), *worker);
    };
  };
  run_tasks((count + batch - 1) / batch, make_task,
            {count < worth_a_thread ? 1 : schedule.threads, schedule.heartbeat});
}

}  // namespace sigmafit
