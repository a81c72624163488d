// The groups that one thread owns for a while, and the rows on their way to them.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "groups/keys.hpp"
#include "members.hpp"

namespace sigmafit {

/// A block's keyed rows, sorted by shard and otherwise in input order. A row is its key's word,
/// where its key's bytes are if it has any, its values, their low words if any, and its weight.
class RoutedRows {
 public:
  static constexpr std::size_t shard_bits = 8;
  static constexpr std::size_t shards = std::size_t{1} << shard_bits;
  static std::size_t shard_of(Key key) { return scrambled(key.word) >> (64 - shard_bits); }

  /// Unless `by_shard`, all rows go to shard 0.
  void fill(const Block& block, const BlockKeys& keys, bool by_shard);
  [[nodiscard]] std::size_t bytes() const {
    return starts_.back() * width_ * sizeof(double) + key_bytes_.size();
  }

 private:
  friend class Shard;

  [[nodiscard]] Key key_of(const double* row) const;

  std::vector<std::uint32_t> starts_;
  Buffer<double> storage_;
  double* cells_ = nullptr;
  std::string key_bytes_;
  std::size_t width_ = 0, values_at_ = 0;
  bool has_low_ = false, weighted_ = false;
};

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
  [[nodiscard]] const KeyIndex& keys() const { return keys_; }
  [[nodiscard]] double* member(std::size_t id, const Family& family) {
    return &sums_[id * family.member_size()];
  }

  /// A key's sums, which are new if the key is. Valid until the next key is added.
  double* member(Key key, const Family& family);

  /// Gathers each group's rows, in input order, and adds them to its sums.
  void add(std::span<const RoutedRows* const> batches, std::size_t shard, const Family& family,
           ShardWorker& worker);

  /// If each of the block's keys is one long run of rows, sums them where they are. Otherwise sums
  /// nothing, and returns false.
  bool add_runs(const Block& block, const BlockKeys& keys, const Family& family,
                ShardWorker& worker);

 private:
  KeyIndex keys_;
  std::vector<double> sums_;
};

}  // namespace sigmafit
