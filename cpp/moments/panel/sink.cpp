// With so many levels a piece has about as many of them as rows, so it keeps its rows, and they are
// tallied as it is committed. Reading, deriving, coding and the moments stay on all threads.
#include "moments/panel/sink.hpp"

#include <array>
#include <stdexcept>
#include <utility>

#include "base/pool.hpp"
#include "moments/block_sums.hpp"

namespace sigmafit {
namespace {

/// The usable rows of one block for some targets.
struct Batch {
  std::vector<std::uint32_t> targets;
  std::size_t rows = 0;
  /// Rows of a 0 in the constant's lane, the predictors and those targets. `low` may be null.
  double *high = nullptr, *low = nullptr;
  const double* weights = nullptr;
  std::uint32_t* codes = nullptr;  ///< `rows` for each column of each factor
  Buffer<double> value_storage;
  Buffer<std::uint32_t> code_storage;
};

class PanelSink : public Sink {
 public:
  PanelSink(const Layout& layout, const std::vector<std::vector<std::shared_ptr<Codes>>>& factors,
            Missing missing, std::size_t threads)
      : layout_(layout), missing_(missing), threads_(threads) {
    for (const auto& columns : factors) code_columns_ += counters_.emplace_back(columns).columns();
    if (code_columns_ > layout.predictors || layout.targets() == 0 || factors.size() > max_absorbed)
      throw std::invalid_argument("the columns are not those of these factors");
    basis_ = Basis::of(layout.predictors - code_columns_, 1);
    total_ = Moments::none({without_codes(layout.types), basis_->predictors}, basis_);
    panels_.emplace_back(factors.size(), total_.types.size());
    pending_.emplace_back().levels.resize(factors.size());
  }

  [[nodiscard]] std::size_t products_per_row() const override {
    return basis_->target_offset(layout_.targets()) + 30 * code_columns_;
  }
  std::unique_ptr<Worker> worker() override;

  PanelSums take(std::vector<ColumnType> types) {
    spares_.clear();
    for (std::size_t c = 0; c < panels_.size(); ++c) link(c);
    pending_.clear();
    total_.types = without_codes(std::move(types));
    PanelSums sums{std::make_shared<Moments>(std::move(total_)), {}, std::move(panels_)};
    for (LevelCounter& counter : counters_)
      sums.factors.push_back(std::make_shared<AbsorbedFactor>(counter.take()));
    return sums;
  }

 private:
  class Keeper;

  [[nodiscard]] std::vector<ColumnType> without_codes(std::vector<ColumnType> types) const {
    types.erase(types.begin() + std::ptrdiff_t(basis_->predictors),
                types.begin() + std::ptrdiff_t(layout_.predictors));
    return types;
  }

  [[nodiscard]] std::vector<std::size_t> sizes() const {
    std::vector<std::size_t> counts(counters_.size());
    std::ranges::transform(counters_, counts.begin(), &LevelCounter::size);
    return counts;
  }

  void link(std::size_t cohort) {
    panels_[cohort].grow_to(sizes());
    panels_[cohort].relink(&pending_[cohort], nullptr, nullptr, threads_);
    for (auto& levels : pending_[cohort].levels) levels.clear();
    pending_[cohort].weights.clear();
  }

  void add_moments(Moments piece) {
    const bool may_part = piece.cohorts.size() > 1 && total_.cohorts.size() < layout_.targets();
    const Moments before = may_part ? total_ : Moments{};
    total_ += std::move(piece);
    if (total_.cohorts.size() > panels_.size()) {
      for (std::size_t c = 0; c < panels_.size(); ++c) link(c);
      const std::vector<Panel> old = std::exchange(panels_, {});
      for (const Cohort& cohort : total_.cohorts)
        panels_.push_back(panel_for(cohort.targets, before, old));
      pending_.resize(panels_.size(), PendingRows(pending_[0]));
    }
    for (std::size_t c = 0; c < panels_.size(); ++c) panels_[c].follow(total_.cohorts[c].sums);
  }

  void commit(Batch& batch) {
    levels_.clear();
    std::uint32_t* codes = batch.codes;
    for (LevelCounter& counter : counters_) {
      counter.number(codes, batch.rows);
      levels_.push_back(std::exchange(codes, codes + counter.columns() * batch.rows));
    }
    for (std::size_t c = 0; c < panels_.size(); ++c) {
      if (!std::ranges::includes(batch.targets, total_.cohorts[c].targets)) continue;
      tally(batch, total_.cohorts[c].targets, panels_[c]);
      if (counters_.size() > 1) hold_for_links(batch, c);
    }
  }

  void tally(const Batch& batch, const std::vector<std::uint32_t>& targets, Panel& panel) {
    panel.grow_to(sizes());
    const std::size_t stride = panel.sums[0].stride();
    std::vector<double> scales(stride);
    std::vector<double> origins(2 * stride);
    origins[0] = -1;
    for (std::size_t m = 1; const Scaling& scaling : panel.scalings.variables) {
      scales[m] = power_of_two(-scaling.exponent);
      origins[m] = scaling.origin.hi * scales[m];
      origins[stride + m] = scaling.origin.lo * scales[m];
      ++m;
    }
    std::vector<TallyTarget> tables;
    for (std::size_t f = 0; f < levels_.size(); ++f) {
      tables.push_back({levels_[f], panel.sums[f].data()});
      std::uint32_t* const rows = panel.rows[f].data();
      for (const auto level : std::span(levels_[f], batch.rows))
        rows[level] += rows[level] != UINT32_MAX ? 1 : 0;
    }
    kernel().effects.add_rows({batch.rows, stride, narrowed(batch, batch.high, targets, 0),
                               narrowed(batch, batch.low, targets, 1), batch.weights,
                               power_of_two(-panel.scalings.weight_exponent), scales.data(),
                               origins.data(), tables.data(), tables.size()});
  }

  /// A batch's rows with only some of its targets.
  const double* narrowed(const Batch& batch, const double* rows,
                         const std::vector<std::uint32_t>& targets, std::size_t word) {
    if (!rows || targets.size() == batch.targets.size()) return rows;
    const std::size_t terms = basis_->term_count;
    const std::size_t wide = tally_stride(terms + batch.targets.size());
    const std::size_t stride = tally_stride(terms + targets.size());
    std::vector<double>& own = narrow_rows_[word];
    own.assign(batch.rows * stride, 0);
    for (std::size_t i = 0; i < batch.rows; ++i)
      std::copy_n(rows + i * wide, terms, &own[i * stride]);
    for (std::size_t k = 0; k < targets.size(); ++k) {
      const auto place =
          std::ranges::lower_bound(batch.targets, targets[k]) - batch.targets.begin();
      for (std::size_t i = 0; i < batch.rows; ++i)
        own[i * stride + terms + k] = rows[i * wide + terms + place];
    }
    return own.data();
  }

  /// Each merge visits all links, so it waits for rows that are a fair share of their number.
  void hold_for_links(const Batch& batch, std::size_t cohort) {
    constexpr std::size_t fewest_rows = std::size_t{1} << 22U;
    auto& [levels, weights] = pending_[cohort];
    for (std::size_t f = 0; f < levels.size(); ++f)
      levels[f].insert(levels[f].end(), levels_[f], levels_[f] + batch.rows);
    if (batch.weights) weights.insert(weights.end(), batch.weights, batch.weights + batch.rows);
    std::size_t due = fewest_rows;
    for (const auto& links : panels_[cohort].links) due = std::max(due, links->size() / 6);
    if (levels[0].size() >= due) link(cohort);
  }

  const Layout& layout_;
  Missing missing_;
  std::size_t threads_, code_columns_ = 0;
  std::shared_ptr<const Basis> basis_;
  std::vector<LevelCounter> counters_;
  Moments total_;
  std::vector<Panel> panels_;         ///< by cohort
  std::vector<PendingRows> pending_;  ///< by cohort
  std::vector<const std::uint32_t*> levels_;
  std::array<std::vector<double>, 2> narrow_rows_;
  Pool<Batch> spares_;
};

class PanelSink::Keeper : public Sink::Worker {
 public:
  explicit Keeper(PanelSink& sink) : sink_(sink), types_(sink.total_.types), summer_(sink.basis_) {}

  void consume(const Block& block) override {
    const std::size_t predictors = sink_.layout_.predictors;
    Moments moments{types_, {}};
    for (Gaps& gaps : screen_.find_gaps(block, predictors, sink_.missing_)) {
      const Block clean = screen_.close_gaps(block, predictors, gaps);
      columns_.assign(clean.columns.begin(), clean.columns.end());
      columns_.erase(columns_.begin() + std::ptrdiff_t(sink_.basis_->predictors),
                     columns_.begin() + std::ptrdiff_t(predictors));
      summer_.add_clean({clean.first_row, clean.rows, columns_, clean.weights, clean.upcoming, {}});
      if (clean.rows > 0 && sink_.code_columns_ > 0) keep(clean, gaps.targets);
      Sums sums = summer_.take(gaps.targets.size());
      sums.dropped = gaps.missing;
      moments.cohorts.push_back({std::move(gaps.targets), std::move(sums)});
    }
    piece_ += std::move(moments);
  }

  Commit finish_piece() override {
    return [&sink = sink_, moments = std::exchange(piece_, {}),
            batches = std::exchange(batches_, {})]() mutable {
      sink.add_moments(std::move(moments));
      for (const auto& batch : batches) sink.commit(*batch);
      batches.clear();
    };
  }

 private:
  void keep(const Block& block, const std::vector<std::uint32_t>& targets) {
    Batch& batch = *batches_.emplace_back(sink_.spares_.take());
    const std::size_t rows = batch.rows = block.rows;
    const std::size_t room = (rows + 8) * tally_stride(1 + columns_.size());
    const bool has_low = std::ranges::any_of(columns_, &Column::lo);
    double* next = batch.value_storage.reserve((has_low ? 2 : 1) * room + rows);
    const auto as_rows = [&](const double* Column::* word) {
      words_.assign(1, nullptr);
      for (const Column& column : columns_) words_.push_back(column.*word);
      kernel().effects.to_rows(words_.data(), words_.size(), rows, next);
      return std::exchange(next, next + room);
    };
    batch.targets = targets;
    batch.high = as_rows(&Column::hi);
    batch.low = has_low ? as_rows(&Column::lo) : nullptr;
    batch.weights = block.weights ? next : nullptr;
    if (block.weights) std::copy_n(block.weights, rows, next);
    std::uint32_t* codes = batch.codes = batch.code_storage.reserve(sink_.code_columns_ * rows);
    for (const Column from : block.columns.subspan(sink_.basis_->predictors, sink_.code_columns_)) {
      for (std::size_t i = 0; i < rows; ++i) codes[i] = static_cast<std::int32_t>(from.hi[i]);
      codes += rows;
    }
  }

  PanelSink& sink_;
  std::vector<ColumnType> types_;
  Screen screen_;
  BlockSummer summer_;
  std::vector<Column> columns_;
  std::vector<const double*> words_;
  Moments piece_;
  std::vector<std::shared_ptr<Batch>> batches_;
};

std::unique_ptr<Sink::Worker> PanelSink::worker() { return std::make_unique<Keeper>(*this); }

}  // namespace

PanelSums accumulate_panel(Source& source,
                           const std::vector<std::vector<std::shared_ptr<Codes>>>& factors,
                           Missing missing, const Schedule& schedule) {
  PanelSink sink(source.layout(), factors, missing, schedule.threads);
  drive(source, sink, schedule);
  const Pacer pacer(schedule.heartbeat);
  return sink.take(source.final_layout().types);
}

}  // namespace sigmafit
