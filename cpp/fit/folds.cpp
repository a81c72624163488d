#include "fit/folds.hpp"

#include <deque>
#include <utility>

#include "fit/accumulate.hpp"
#include "fit/solution.hpp"

namespace sigmafit {
namespace {

/// Collects each fold's rows into whole blocks, for a sink of its own.
class Dealer : public Sink::Worker {
 public:
  Dealer(const std::vector<Sink*>& sinks, const Layout& layout, Missing missing)
      : missing_(missing),
        capacity_(block_rows_for(layout)),
        stride_(column_stride(capacity_)),
        counts_(sinks.size()),
        places_(capacity_) {
    for (Sink* sink : sinks) workers_.push_back(sink->worker());
  }

  void consume(const Block& block) override {
    screen_.unusable_rows(block, missing_);  // while the rows still have their numbers
    if (!std::ranges::equal(block.columns, shape_, {}, has_low, has_low) || !values_) {
      for (std::size_t fold = 0; fold < counts_.size(); ++fold) flush(fold);
      shape_.assign(block.columns.begin(), block.columns.end());
      is_weighted_ = block.weights != nullptr;
      words_ = shape_.size() + std::ranges::count_if(shape_, has_low) + (is_weighted_ ? 1 : 0);
      values_ = storage_.reserve(counts_.size() * words_ * stride_);
    }
    for (std::size_t first = 0; first < block.rows;) first = deal(block, first);
  }

  Sink::Commit finish_piece() override {
    std::vector<Sink::Commit> commits;
    for (std::size_t fold = 0; fold < counts_.size(); ++fold) {
      flush(fold);
      commits.push_back(workers_[fold]->finish_piece());
    }
    return [commits = std::move(commits)] {
      for (const auto& commit : commits) commit();
    };
  }

 private:
  static bool has_low(Column column) { return column.lo != nullptr; }

  /// Until a row's fold is full, which is then flushed. Returns that row.
  std::size_t deal(const Block& block, std::size_t first) {
    const std::size_t stop = std::min(block.rows, first + capacity_);
    std::size_t end = first;
    for (; end < stop && counts_[block.groups[end]] < capacity_; ++end)
      places_[end - first] = block.groups[end] * words_ * stride_ + counts_[block.groups[end]]++;
    double* next = values_;
    const auto copy = [&, places = places_.data(), count = end - first](const double* from) {
      if (!from) return;
      double* const to = std::exchange(next, next + stride_);
      for (std::size_t i = 0; i < count; ++i) to[places[i]] = from[first + i];
    };
    for_each_value_column(block, true, copy);
    if (end < stop) flush(block.groups[end]);
    return end;
  }

  void flush(std::size_t fold) {
    if (counts_[fold] == 0) return;
    const double* next = values_ + fold * words_ * stride_;
    const auto take = [&] { return std::exchange(next, next + stride_); };
    columns_ = shape_;
    for (Column& column : columns_) column.hi = take();
    for (Column& column : columns_) column.lo = column.lo ? take() : nullptr;
    workers_[fold]->consume(
        {0, std::exchange(counts_[fold], 0), columns_, is_weighted_ ? take() : nullptr, {}, {}});
  }

  Missing missing_;
  std::size_t capacity_, stride_, words_ = 0;
  std::vector<std::unique_ptr<Worker>> workers_;
  std::vector<std::size_t> counts_, places_;
  std::vector<Column> shape_, columns_;  ///< the first only says which have low words
  bool is_weighted_ = false;
  Screen screen_;
  Buffer<double> storage_;
  double* values_ = nullptr;  ///< by fold, column and row
};

struct FoldSink : Sink {
  FoldSink(const Layout& layout, Missing missing) : layout(layout), missing(missing) {}

  [[nodiscard]] std::size_t products_per_row() const override {
    return sinks[0]->products_per_row();
  }
  std::unique_ptr<Worker> worker() override {
    return std::make_unique<Dealer>(sinks, layout, missing);
  }

  void run(Source& source, RowSplit& split, const Schedule& schedule) {
    StagedSource dealt(source, split);
    drive(dealt, *this, schedule);
  }

  const Layout& layout;
  Missing missing;
  std::vector<Sink*> sinks;
};

std::vector<Moments> sum_folds(Source& source, RowSplit& split, Missing missing,
                               Precision precision, const Schedule& schedule) {
  std::deque<MomentsSink> sinks;
  FoldSink all(source.layout(), missing);
  while (sinks.size() < split.parts())
    all.sinks.push_back(&sinks.emplace_back(source.layout(), 1, missing, schedule, precision));
  all.run(source, split, schedule);
  std::vector<Moments> folds;
  for (MomentsSink& sink : sinks) {
    folds.push_back(sink.take());
    folds.back().types = source.final_layout().types;
    folds.back().is_rounded = precision == Precision::rounded;
  }
  return folds;
}

}  // namespace

std::vector<Moments> accumulate_folds(Source& source, RowSplit& split, Missing missing,
                                      const Schedule& schedule) {
  if (is_worth_rounding(source, 1)) {
    std::vector<Moments> folds = sum_folds(source, split, missing, Precision::rounded, schedule);
    Moments total;
    for (const Moments& fold : folds) total += fold;
    if (judge(total, schedule) == Soundness::sound) return folds;
    source.rewind();
  }
  return sum_folds(source, split, missing, Precision::exact, schedule);
}

std::vector<TermSums> accumulate_folds(Source& source, RowSplit& split,
                                       const std::vector<TermShape>& terms,
                                       const std::vector<std::shared_ptr<Codes>>& factors,
                                       Missing missing, const Schedule& schedule) {
  std::vector<std::unique_ptr<TermSink>> sinks(split.parts());
  FoldSink all(source.layout(), missing);
  for (auto& sink : sinks) {
    sink = term_sink(source.layout(), terms, factors.size(), missing);
    all.sinks.push_back(sink.get());
  }
  all.run(source, split, schedule);
  std::vector<TermSums> folds(sinks.size());
  std::ranges::transform(sinks, folds.begin(), [&](const auto& sink) {
    return sink->take(factors, source.final_layout().types);
  });
  return folds;
}

}  // namespace sigmafit
