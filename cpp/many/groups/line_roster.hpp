// The groups that have exact lines, and whether they have become too many for that to pay.
#pragma once

#include <condition_variable>
#include <mutex>

#include "many/groups/exact_lines.hpp"
#include "many/groups/table.hpp"

namespace sigmafit {

class LineRoster {
 public:
  /// `rows` are those of the pass, if they are known. The table must outlive it.
  LineRoster(GroupTable& table, std::optional<std::size_t> rows);

  /// For a new thread.
  ExactLines& add_thread() { return threads_.emplace_back(); }

  /// Whether a piece is for exact lines: by the first block of all, and by the pieces that are at
  /// most half as far in. It waits for their commits, so the answer does not depend on the threads.
  bool admits(std::size_t piece, const Block& first_block);

  /// For each piece in order, with the words that were new to its thread.
  void commit(std::span<const std::uint64_t> words);

  /// Adds the sums of all threads to the table.
  void merge(const Schedule& schedule);

 private:
  [[nodiscard]] bool looks_suitable(const Block& block) const;

  GroupTable& table_;
  std::size_t most_groups_;
  std::list<ExactLines> threads_;
  KeyIndex keys_;
  std::vector<double*> members_;

  std::mutex mutex_;
  std::condition_variable progressed_;
  std::size_t committed_ = 0;
  bool has_started_ = false;
  std::size_t end_ = 0;  ///< the number of pieces that showed the groups to be too many
};

}  // namespace sigmafit
