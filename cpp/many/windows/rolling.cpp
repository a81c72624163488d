#include "many/windows/rolling.hpp"

#include <deque>
#include <stdexcept>
#include <utility>

#include "base/pool.hpp"
#include "many/windows/fitter.hpp"
#include "pass/key_index.hpp"
#include "stages/group_keys.hpp"

namespace sigmafit {
namespace {

/// Notes the types that are known at each piece, so that no result depends on how far the threads
/// have read ahead.
class TypedSource : public StagedSource {
 public:
  using StagedSource::StagedSource;

  bool claim(Piece& piece) override {
    if (!StagedSource::claim(piece)) return false;
    const std::scoped_lock lock(mutex_);
    types_.push_back(final_layout().types);
    return true;
  }

  std::vector<ColumnType> types_of_next_piece() {
    const std::scoped_lock lock(mutex_);
    std::vector<ColumnType> types = std::move(types_.front());
    types_.pop_front();
    return types;
  }

 private:
  std::mutex mutex_;
  std::deque<std::vector<ColumnType>> types_;
};

class RollingSink : public Sink {
 public:
  RollingSink(MemberPlan& plan, TypedSource& source, const RollingOptions& options,
              const RollingOutput& output, MemberCounts& counts, std::size_t threads)
      : plan_(plan),
        source_(source),
        options_(options),
        output_(output),
        threads_(threads),
        stride_(plan.targets() * plan.result_layout().size),
        rows_(plan.layout, options.reach.is_timed),
        fitter_(plan, options.reach, counts),
        latest_(options.keys.groups == 0 ? 1 : 0),
        batch_rows_(wanted_rows()) {}

  [[nodiscard]] std::size_t products_per_row() const override {
    return 4 * plan_.layout.types.size();
  }
  std::unique_ptr<Worker> worker() override { return std::make_unique<Copier>(*this); }

  void flush(const Schedule& schedule) {
    if (batch_.rows == 0) return;
    double* const results = output_.room(batch_.rows);
    rows_.take(batch_, latest_.size(), schedule);
    fitter_.fit(rows_, results, schedule);
    blank_rows_without_key(results);
    if (output_.deliver) output_.deliver(kept_cells(), schedule);
    batch_.slices.clear();
    batch_.groups.clear();
    batch_.rows = 0;
    held_ = rows_.still_needed();
    batch_rows_ = wanted_rows();
  }

  Rolled& rolled() { return rolled_; }

 private:
  struct Latest {
    Time time = RowPiece::no_time;
    std::int64_t row = -1;
  };

  class Copier : public Worker {
   public:
    explicit Copier(RollingSink& sink) : sink_(sink) {}

    void consume(const Block& block) override {
      screen_.unusable_rows(block, sink_.options_.missing);
      piece_->append(block, sink_.options_.keys);
    }
    Commit finish_piece() override {
      return [&sink = sink_, piece = std::exchange(piece_, sink_.spare_piece())] {
        sink.commit(piece);
      };
    }

   private:
    RollingSink& sink_;
    Screen screen_;
    std::shared_ptr<RowPiece> piece_ = sink_.spare_piece();
  };

  std::shared_ptr<RowPiece> spare_piece() {
    auto piece = spares_.take();
    piece->clear();
    return piece;
  }

  /// A batch moves the rows that are held, and starts a run in each group, so it must repay both.
  [[nodiscard]] std::size_t wanted_rows() const {
    if (!output_.deliver) return std::max({std::size_t{1} << 17U, held_, 32 * latest_.size()});
    const std::size_t fitting = std::clamp<std::size_t>((1U << 21U) / stride_, 512, 1U << 15U);
    return std::max({fitting, held_ / 8, 2 * latest_.size()});
  }

  /// Batches end at the same rows however the source cuts its pieces.
  void commit(const std::shared_ptr<RowPiece>& piece) {
    plan_.layout.types = source_.types_of_next_piece();
    for (std::size_t begin = 0, end = 0; begin < piece->rows; begin = end) {
      end = std::min(piece->rows, begin + (batch_rows_ - batch_.rows));
      admit(*piece, begin, end);
      batch_.slices.push_back({piece, begin, end});
      batch_.rows += end - begin;
      rolled_.rows += end - begin;
      if (batch_.rows < batch_rows_) continue;
      batch_rows_ = wanted_rows();
      if (batch_rows_ <= batch_.rows + batch_.rows / 4) flush({threads_, {}});
    }
  }

  void admit(RowPiece& piece, std::size_t begin, std::size_t end) {
    const std::size_t count = end - begin;
    const std::uint32_t* groups = nullptr;
    if (options_.keys.groups > 0) groups = number_groups(&piece.groups[begin], count);
    const std::vector<double>& weights = piece.words.back();
    for (std::size_t i = 0; options_.keys.has_time && i < count; ++i) {
      if (groups && groups[i] == Batch::no_group) continue;
      Time& latest = latest_[groups ? groups[i] : 0].time;
      Time& time = piece.times[begin + i];
      if (time < latest || time == RowPiece::no_time) {
        // The time of a row that counts for nothing need not be in order.
        if (weights.empty() || weights[begin + i] != 0) {
          throw BadTime(rolled_.rows + i, time == RowPiece::no_time,
                        groups ? piece.groups[begin + i] : 0);
        }
        time = latest;
      }
      latest = time;
    }
  }

  const std::uint32_t* number_groups(const std::uint64_t* words, std::size_t count) {
    batch_.groups.resize(batch_.rows + count);
    std::uint32_t* const groups = &batch_.groups[batch_.rows];
    index_.insert_words(words, 1, count, groups);
    latest_.resize(index_.size());
    if (!output_.deliver) {
      rolled_.previous.resize(rolled_.rows + count);
      for (std::size_t i = 0, row = rolled_.rows; i < count; ++i, ++row)
        rolled_.previous[row] = std::exchange(latest_[groups[i]].row, row);
    }
    if (const auto keyless = index_.find(key_word::missing)) {
      rolled_.rows_without_key += std::count(groups, groups + count, *keyless);
      std::replace(groups, groups + count, *keyless, Batch::no_group);
    }
    return groups;
  }

  void blank_rows_without_key(double* results) const {
    if (rolled_.rows_without_key == 0) return;
    std::vector<double> no_rows(plan_.member_size()), blank(stride_);
    MemberWorker(plan_).solve(std::array{no_rows.data()}, std::array{blank.data()});
    for (std::size_t i = 0; i < batch_.rows; ++i) {
      if (batch_.groups[i] == Batch::no_group) std::ranges::copy(blank, results + i * stride_);
    }
  }

  [[nodiscard]] std::vector<std::string_view> kept_cells() const {
    const std::size_t kept = options_.keys.kept;
    std::vector<std::string_view> cells;
    for (const auto& [piece, begin, end] : batch_.slices) {
      for (std::size_t i = begin * kept; i < end * kept; ++i) cells.push_back(piece->cell(i));
    }
    return cells;
  }

  MemberPlan& plan_;
  TypedSource& source_;
  const RollingOptions& options_;
  const RollingOutput& output_;
  std::size_t threads_, stride_, held_ = 0;
  Pool<RowPiece> spares_;  ///< outlives the batch
  Batch batch_;
  SortedRows rows_;
  WindowFitter fitter_;
  KeyIndex index_;
  std::vector<Latest> latest_;  ///< by group
  std::size_t batch_rows_;
  Rolled rolled_;
};

}  // namespace

Rolled fit_rolling(MemberPlan& plan, Source& source, const RollingOptions& options,
                   const RollingOutput& output, MemberCounts& counts, const Schedule& schedule) {
  const auto [groups, has_time, kept] = options.keys;
  const Reach& reach = options.reach;
  if (source.layout().keys < groups + (has_time ? 1 : 0) + kept || reach.window < 0 ||
      !(reach.halflife >= 0) || (reach.window > 0 && reach.halflife > 0) ||
      (reach.is_timed && !has_time))
    throw std::invalid_argument("no such windows");
  GroupLevels levels(groups);
  GroupKeys by_keys(levels, NewLevels::add, options.missing);
  TypedSource grouped(source, by_keys);
  RollingSink sink(plan, grouped, options, output, counts, schedule.threads);
  try {
    drive(grouped, sink, schedule);
  } catch (BadTime& bad) {
    std::vector<std::uint64_t> words(groups);
    if (groups > 0) levels.split(bad.group, words.data());
    for (std::size_t j = 0; j < groups; ++j)
      bad.labels.push_back(levels.column(j).label_of(words[j]));
    throw;
  }
  sink.flush(schedule);
  return std::move(sink.rolled());
}

}  // namespace sigmafit
