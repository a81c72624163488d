#include "many/groups/table.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "many/groups/line_roster.hpp"

namespace sigmafit {
namespace {

/// A round holds this much, or as much as the table does, so that groups get several rows each.
constexpr std::size_t least_round_bytes = std::size_t{64} << 20U;
/// Below this many doubles, work is not worth another thread.
constexpr std::size_t threaded_size = 100'000;

/// Whether its groups have rows enough to repay their merges.
bool has_few_keys(BlockKeys& keys, const MemberPlan& plan) {
  constexpr std::size_t sample_size = 128;
  const std::size_t rows_each = 12 + 6 * plan.basis->term_count;
  return keys.count() >= 6 * sample_size &&
         keys.estimate_groups(sample_size) <= std::max<std::size_t>(keys.count() / rows_each, 32);
}

Schedule worth(std::size_t size, const Schedule& schedule) {
  return {size < threaded_size ? 1 : schedule.threads, schedule.heartbeat};
}

}  // namespace

class GroupTable::Router : public Sink {
 public:
  Router(GroupTable& table, LineRoster& roster, Missing missing, std::size_t threads)
      : table_(table),
        roster_(roster),
        plan_(table.plan()),
        missing_(missing),
        threads_(threads),
        committer_(plan_) {}

  [[nodiscard]] std::size_t products_per_row() const override {
    return 20 + plan_.member_size() / 2;
  }
  std::unique_ptr<Worker> worker() override { return std::make_unique<BlockRouter>(*this); }

 private:
  struct PieceResult {
    explicit PieceResult(const MemberPlan& plan) : summed(plan, slabs) {}

    std::size_t number = 0;
    Slabs slabs;
    Shard summed;
    std::vector<std::shared_ptr<RoutedRows>> routed;
    std::optional<bool> suits_lines;        ///< until a block is refused
    std::vector<std::uint64_t> line_words;  ///< that were new to the thread's exact lines
    std::uint64_t rows = 0, without_key = 0;
  };

  class BlockRouter : public Worker {
   public:
    explicit BlockRouter(Router& router)
        : router_(router), worker_(router.plan_), lines_(router.roster_.add_thread()) {}

    void start_piece(std::size_t number) override { piece_->number = number; }

    void consume(const Block& block) override {
      piece_->rows += block.rows;
      if (!piece_->suits_lines) piece_->suits_lines = router_.roster_.admits(piece_->number, block);
      if (*piece_->suits_lines) {
        if (const auto without_key = lines_.add(block, router_.missing_, piece_->line_words)) {
          piece_->without_key += *without_key;
          return;
        }
        piece_->suits_lines = false;
      }
      screen_.unusable_rows(block, router_.missing_);
      sum_or_route(block);
    }

    Commit finish_piece() override {
      if (const Block misfits = lines_.take_misfits(); misfits.rows > 0) sum_or_route(misfits);
      return [&router = router_,
              piece = std::exchange(piece_, std::make_shared<PieceResult>(router_.plan_))] {
        router.commit(*piece);
      };
    }

   private:
    void sum_or_route(const Block& block) {
      keys_.read(block);
      piece_->without_key += block.rows - keys_.count();
      if (piece_->summed.add_runs(block, keys_, worker_)) return;
      if (has_few_keys(keys_, router_.plan_)) return piece_->summed.add(block, keys_, worker_);
      piece_->routed.emplace_back(router_.table_.spares_.take())
          ->fill(block, keys_, *router_.table_.row_slabs_, worker_.ids);
    }

    Router& router_;
    Screen screen_;
    BlockKeys keys_;
    ShardWorker worker_;
    ExactLines& lines_;
    std::shared_ptr<PieceResult> piece_ = std::make_shared<PieceResult>(router_.plan_);
  };

  void merge(const Shard& summed) {
    std::vector<double*> members;
    std::vector<double*> others;
    for (std::size_t id = 0, count = summed.keys().size(); id < count; ++id) {
      members.push_back(table_.member_for(summed.keys().word(id)));
      others.push_back(summed.sums_of(id, committer_));
      if (!plan_.is_wide() && id + 1 < count) continue;
      committer_.members.merge(members, others);
      members.clear();
      others.clear();
    }
  }

  void commit(PieceResult& piece) {
    table_.count_rows(piece.rows, piece.without_key);
    roster_.commit(piece.line_words);
    merge(piece.summed);
    for (auto& batch : piece.routed) {
      table_.waiting_bytes_ += batch->bytes() + 2048;
      table_.waiting_.push_back(std::move(batch));
    }
    // The other threads soon run out of pieces, and leave their cores to the round.
    if (table_.waiting_bytes_ > std::max(least_round_bytes, table_.round_bytes_))
      table_.flush({threads_, {}});
  }

  GroupTable& table_;
  LineRoster& roster_;
  const MemberPlan& plan_;
  Missing missing_;
  std::size_t threads_;
  ShardWorker committer_;
};

const MemberPlan& GroupTable::plan() const {
  if (!plan_) throw std::invalid_argument("the table has no columns yet");
  return *plan_;
}

void GroupTable::adopt(const Layout& layout) {
  if (!plan_) {
    plan_.emplace(layout, model_);
    shards_.reserve(shard_count);
    while (shards_.size() < shard_count)
      shards_.emplace_back(*plan_, member_slabs_).most_groups = most_groups_;
  }
  Layout& known = plan_->layout;
  if (known.predictors != layout.predictors || known.types.size() != layout.types.size()) {
    throw std::invalid_argument("the columns are not those of the table");
  }
  merge_types(known.types, layout.types);
}

void GroupTable::add(Source& source, Missing missing, RowSplit* split, const Schedule& schedule) {
  GroupKeys by_keys(levels_, NewLevels::add, missing);
  StagedSource grouped(source, split ? static_cast<Stage&>(*split) : by_keys);
  adopt(source.layout());
  LineRoster roster(*this, source.rows());
  Router router(*this, roster, missing, schedule.threads);
  drive(grouped, router, schedule);
  roster.merge(schedule);
  adopt(source.final_layout());
}

double* GroupTable::member_for(std::uint64_t word) {
  return shards_[key_word::hash_of(word)].member_for(word);
}

void GroupTable::count_rows(std::uint64_t seen, std::uint64_t without_key) {
  rows_seen_ += seen;
  rows_without_key_ += without_key;
}

void GroupTable::flush(const Schedule& schedule) {
  if (waiting_.empty()) return;
  std::vector<const RoutedRows*> batches;
  batches.reserve(waiting_.size());
  for (const auto& batch : waiting_) batches.push_back(batch.get());
  const auto make_task = [&] {
    return [&, worker = std::make_shared<ShardWorker>(plan())](std::size_t shard) {
      shards_[shard].add(batches, shard, *worker);
    };
  };
  run_tasks(shards_.size(), make_task, worth(waiting_bytes_ / sizeof(double), schedule));

  waiting_bytes_ = round_bytes_ = 0;
  const std::size_t size = plan().is_wide() ? 0 : plan().member_size();
  for (const Shard& shard : shards_) round_bytes_ += shard.keys().size() * size * sizeof(double);
  waiting_.clear();
}

void GroupTable::finish(const Schedule& schedule) {
  flush(schedule);
  spares_.clear();
  row_slabs_ = std::make_unique<Slabs>();
  first_group_ = {0};
  for (const Shard& shard : shards_)
    first_group_.push_back(first_group_.back() + shard.keys().size());
}

Moments GroupTable::moments_of(std::size_t group, ShardWorker& worker) const {
  if (group >= size()) throw std::out_of_range("no such group");
  const auto shard = static_cast<std::size_t>(std::ranges::upper_bound(first_group_, group) -
                                              first_group_.begin() - 1);
  return plan().moments_of(shards_[shard].sums_of(group - first_group_[shard], worker));
}

void GroupTable::solve(const std::int64_t* rows, double* results, MemberCounts& counts,
                       const Schedule& schedule) {
  const std::size_t stride = plan().targets() * plan().result_layout().size;
  const auto make_task = [&] {
    return [&, worker = std::make_shared<ShardWorker>(plan())](std::size_t shard) {
      std::vector<double*> members;
      std::vector<double*> outputs;
      const std::size_t count = shards_[shard].keys().size();
      for (std::size_t id = 0; id < count; ++id) {
        members.push_back(shards_[shard].sums_of(id, *worker));
        outputs.push_back(results +
                          static_cast<std::size_t>(rows[first_group_[shard] + id]) * stride);
        if (!plan().is_wide() && id + 1 < count) continue;
        worker->members.solve(members, std::span(outputs).last(members.size()));
        members.clear();
      }
      counts.add(outputs.size(), [&](std::size_t m) { return outputs[m]; });
    };
  };
  run_tasks(shards_.size(), make_task, worth(size() * plan().member_size(), schedule));
}

std::uint64_t GroupTable::predict(const std::int64_t* rows, const double* results, Source& source,
                                  const Destination& destination, const Schedule& schedule) {
  const std::size_t stride = plan().targets() * plan().result_layout().size;
  const auto find = [&](const Block& block, const double** found) {
    for (std::size_t i = 0; i < block.rows; ++i) {
      const std::size_t shard = key_word::hash_of(block.groups[i]);
      if (const auto id = shards_[shard].keys().find(block.groups[i])) {
        found[i] = results + static_cast<std::size_t>(rows[first_group_[shard] + *id]) * stride;
      }
    }
  };
  GroupKeys by_keys(levels_, NewLevels::miss, Missing::drop);
  StagedSource grouped(source, by_keys);
  return predict_by_member(plan(), find, grouped, destination, schedule);
}

}  // namespace sigmafit
