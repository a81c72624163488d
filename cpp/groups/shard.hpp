// The groups that one thread owns for a while.
#pragma once

#include <cstdint>
#include <vector>

#include "groups/routed_rows.hpp"
#include "members.hpp"

namespace sigmafit {

/// One thread's means of adding rows to shards.
struct ShardWorker {
  explicit ShardWorker(const Family& family) : members(family) {}

  MemberWorker members;
  Buffer<std::uint32_t> ids;
  std::vector<std::uint32_t> ends;
  Buffer<double> values;
  std::vector<Column> columns;
  Stretches stretches;
};

class Shard {
 public:
  /// Both must outlive it.
  Shard(const Family& family, Slabs& slabs) : family_(family), slabs_(slabs) {}

  [[nodiscard]] const KeyIndex& keys() const { return keys_; }
  [[nodiscard]] double* member(std::size_t id) const { return members_[id]; }

  /// A key's sums, which are new if the key is.
  double* member(Key key);

  /// Gathers each group's rows, in input order, and adds them to its sums.
  void add(std::span<const RoutedRows* const> batches, std::size_t shard, ShardWorker& worker);
  void add(const Block& block, const BlockKeys& keys, ShardWorker& worker);

  /// If each of the block's keys is one long run of rows, sums them where they are. Otherwise sums
  /// nothing, and returns false.
  bool add_runs(const Block& block, const BlockKeys& keys, ShardWorker& worker);

 private:
  void make_new_members();
  void arrange(std::span<std::uint32_t> ids, ShardWorker& worker);
  void sum_gathered(std::size_t rows, bool has_low, bool weighted, ShardWorker& worker) const;
  double* room_for(std::size_t rows, ShardWorker& worker) const;

  const Family& family_;
  Slabs& slabs_;
  KeyIndex keys_;
  std::vector<double*> members_;
};

}  // namespace sigmafit
