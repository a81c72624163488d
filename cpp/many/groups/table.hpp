// Moments by key. Groups and folds are the same table.
//
// With shuffled keys a block holds about one row per group, so a merge per block would be too
// slow, and a table per thread would make the bits depend on the thread count. So rows are routed
// to shards by their key's hash and wait for a round to fill. Then one thread takes each shard,
// and sees its rows in input order. Only blocks with few keys, or sorted ones, are summed on the
// spot.
#pragma once

#include <optional>

#include "base/pool.hpp"
#include "many/groups/shard.hpp"
#include "pass/row_sink.hpp"
#include "stages/group_keys.hpp"
#include "stages/row_split.hpp"

namespace sigmafit {

class GroupTable {
 public:
  /// Adding rows throws TooManyGroups as soon as there are plainly more than `most_groups`.
  GroupTable(const Model& model, std::size_t key_columns,
             std::size_t most_groups = std::numeric_limits<std::size_t>::max())
      : model_(model), most_groups_(most_groups), levels_(std::max<std::size_t>(key_columns, 1)) {}

  /// Adds a source's rows by their keys, or by a `split` unless that is null. The first source
  /// fixes the columns. After an error the table must be discarded.
  void add(Source& source, Missing missing, RowSplit* split, const Schedule& schedule);

  /// Sums the rows that are still waiting, and numbers the groups. All below need it.
  void finish(const Schedule& schedule);

  [[nodiscard]] const MemberPlan& plan() const;
  GroupLevels& levels() { return levels_; }
  [[nodiscard]] const GroupLevels& levels() const { return levels_; }
  [[nodiscard]] std::size_t degree_of_sums() const {
    return std::max<std::size_t>(model_.degree, 1);
  }
  [[nodiscard]] std::size_t size() const { return first_group_.empty() ? 0 : first_group_.back(); }
  [[nodiscard]] std::uint64_t rows_seen() const { return rows_seen_; }
  [[nodiscard]] std::uint64_t rows_without_key() const { return rows_without_key_; }

  /// Calls visit(word, number) for each group in order.
  template <class Visit>
  void for_each_group(Visit visit) const {
    std::size_t group = 0;
    for (const Shard& shard : shards_) {
      for (std::size_t id = 0; id < shard.keys().size(); ++id)
        visit(shard.keys().word(id), group++);
    }
  }

  [[nodiscard]] Moments moments_of(std::size_t group, ShardWorker& worker) const;

  /// Writes group g's results to row `rows[g]` of `results`.
  void solve(const std::int64_t* rows, double* results, MemberCounts& counts,
             const Schedule& schedule);

  /// Fitted values of each row under its key's results; NaN for a key that the table lacks.
  /// Returns as `predict_by_member` does.
  std::uint64_t predict(const std::int64_t* rows, const double* results, Source& source,
                        const Destination& destination, const Schedule& schedule);

  /// Fixes the columns, or checks them against those fixed before.
  void adopt(const Layout& layout);
  /// A key's sums, which are new if the key is.
  double* member_for(std::uint64_t word);
  void count_rows(std::uint64_t seen, std::uint64_t without_key);

 private:
  class Router;

  void flush(const Schedule& schedule);

  Model model_;
  std::size_t most_groups_;
  GroupLevels levels_;
  std::optional<MemberPlan> plan_;
  Slabs member_slabs_;
  std::vector<Shard> shards_;
  std::vector<std::size_t> first_group_;  ///< of each shard, and then the total
  std::uint64_t rows_seen_ = 0, rows_without_key_ = 0;

  std::unique_ptr<Slabs> row_slabs_ = std::make_unique<Slabs>();
  Pool<RoutedRows> spares_;
  std::vector<std::shared_ptr<RoutedRows>> waiting_;
  std::size_t waiting_bytes_ = 0, round_bytes_ = 0;
};

}  // namespace sigmafit
