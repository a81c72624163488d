// The groups that one thread owns for a while.
#pragma once

#include <cstdint>
#include <vector>

#include "many/groups/routed_rows.hpp"
#include "many/members.hpp"
#include "pass/held_rows.hpp"

namespace sigmafit {

struct TooManyGroups : Fault {
  explicit TooManyGroups(double estimate) : estimate(estimate) {}

  double estimate;
};

/// One thread's means of adding rows to shards.
struct ShardWorker {
  explicit ShardWorker(const MemberPlan& plan) : members(plan) {}

  MemberWorker members;
  Buffer<std::uint32_t> ids;
  std::vector<std::uint32_t> ends;
  Buffer<double> values;
  std::vector<Column> columns;
  Stretches stretches;
  std::vector<std::uint32_t> groups;  ///< of the stretches
  HeldRowReader held_reader;
  std::vector<double> spare_member;
};

/// A wide group keeps its rows for as long as they take less room than its sums would.
class Shard {
 public:
  /// Both must outlive it.
  Shard(const MemberPlan& plan, Slabs& slabs) : plan_(plan), slabs_(slabs) {}

  [[nodiscard]] const KeyIndex& keys() const { return keys_; }

  /// All of a group's sums. Those of a wide group are valid until the worker's next use.
  double* sums_of(std::size_t id, ShardWorker& worker) const;

  /// A key's sums, which are new if the key is.
  double* member_for(std::uint64_t word);

  /// Gathers each group's rows, in input order, and adds them to its sums.
  void add(std::span<const RoutedRows* const> batches, std::size_t shard, ShardWorker& worker);
  void add(const Block& block, const BlockKeys& keys, ShardWorker& worker);

  /// If each of the block's keys is one long run of rows, sums them where they are. Otherwise sums
  /// nothing, and returns false.
  bool add_runs(const Block& block, const BlockKeys& keys, ShardWorker& worker);

  /// For all shards together. It is enforced only where it is plainly exceeded.
  std::size_t most_groups = std::numeric_limits<std::size_t>::max();

 private:
  void check_size() const;
  void make_new_members();
  double* member(std::size_t id);
  void add_held(std::size_t id, double* member, ShardWorker& worker) const;
  void sum_or_hold(const Block& block, ShardWorker& worker);
  void arrange(std::span<std::uint32_t> ids, ShardWorker& worker);
  void sum_gathered(std::size_t rows, bool has_low, bool weighted, ShardWorker& worker);
  double* room_for(std::size_t rows, ShardWorker& worker) const;

  const MemberPlan& plan_;
  Slabs& slabs_;
  KeyIndex keys_;
  std::vector<double*> members_;  ///< null for a wide group with held rows alone
  std::vector<HeldRows> held_;
};

}  // namespace sigmafit
