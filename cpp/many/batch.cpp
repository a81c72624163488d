#include "many/batch.hpp"

#include <algorithm>
#include <utility>

#include "sources/array_decode.hpp"

namespace sigmafit {
namespace {

/// Rows that one task holds at once, over all its series.
constexpr std::size_t task_rows = 16384;

bool shares_design(const MemberPlan& plan, const SeriesBatch& batch) {
  const auto is_shared = [](SeriesStride stride) { return stride.values == 0 && stride.mask == 0; };
  return is_shared(batch.strides[0]) && (!plan.layout.weighted || is_shared(batch.strides[2]));
}

class BatchTask {
 public:
  BatchTask(const MemberPlan& plan, const SeriesBatch& batch, Missing missing, double* results)
      : plan_(plan),
        batch_(batch),
        missing_(missing),
        results_(results),
        worker_(plan),
        summer_(plan.basis) {}

  void run(std::size_t first, std::size_t count) {
    const std::size_t length = batch_.first.rows;
    double* const results = results_ + first * plan_.result_layout().size;
    if (shares_design(plan_, batch_) && count > 1 && fit_as_targets(first, count, results)) return;

    if (plan_.is_wide() && count > 1) {
      for (std::size_t m = 0; m < count; ++m) run(first + m, 1);
      return;
    }
    sums_.assign(count * plan_.member_size(), 0);
    for (std::size_t row = 0; row < length; row += task_rows) {
      const std::size_t rows = std::min(task_rows, length - row);
      const Block block = read(first, count, row, rows);
      screen_.unusable_rows(block, missing_);
      stretches_.clear();
      for (std::size_t m = 0; m < count; ++m)
        stretches_.add(m * rows, rows, &sums_[m * plan_.member_size()]);
      worker_.sum(block, stretches_);
    }
    std::vector<double*> outputs(count);
    for (std::size_t m = 0; m < count; ++m) outputs[m] = results + m * plan_.result_layout().size;
    worker_.solve(stretches_.members, outputs);
  }

 private:
  [[nodiscard]] Array array_of(std::size_t which, std::size_t series) const {
    Array array = batch_.first.arrays[which];
    array.values.start += batch_.strides[which].values * static_cast<std::ptrdiff_t>(series);
    array.mask.start += batch_.strides[which].mask * static_cast<std::ptrdiff_t>(series);
    return array;
  }

  /// Series on one design are the targets of one fit, unless some have gaps.
  bool fit_as_targets(std::size_t first, std::size_t count, double* results) {
    Segment segment = batch_.first;
    Array& y = segment.arrays[1] = array_of(1, first);
    y.columns = count;
    y.values.column_stride = batch_.strides[1].values;
    y.mask.column_stride = batch_.strides[1].mask;
    Block& block = reader_.read(segment, plan_.layout.weighted, 0, segment.rows);
    // Threads mostly take turns, so the next series here are as far ahead as these were.
    const std::size_t next = 2 * first - std::exchange(previous_first_, first);
    const auto series_bytes = static_cast<std::size_t>(y.values.column_stride);
    const MemorySpan upcoming{array_of(1, std::min(next, batch_.count - count)).values.start,
                              count * series_bytes};
    if (series_bytes == segment.rows * y.encoding.bytes) block.upcoming = {&upcoming, 1};
    if (!summer_.add_if_clean(block)) return false;
    auto moments = std::make_shared<Moments>(Moments{plan_.layout.types, {}});
    moments->types.resize(plan_.layout.predictors + count, plan_.layout.types.back());
    moments->cohorts.push_back({indices(count), summer_.take(count)});
    plan_.write(solve(std::move(moments), plan_.model, Detail::errors, {1, {}}), results,
                plan_.result_layout().size);
    return true;
  }

  /// The same rows of several series, one series after the other.
  Block read(std::size_t first, std::size_t count, std::size_t row, std::size_t rows) {
    const std::size_t width = plan_.layout.types.size();
    const std::size_t stride = column_stride(count * rows);
    double* const values = values_.reserve(2 * (width + 1) * stride);
    columns_.resize(width + 1);
    decoded_.resize(width);
    for (std::size_t j = 0; j <= width; ++j) columns_[j] = {values + 2 * j * stride, nullptr};
    for (std::size_t which = 0, column = 0; which < batch_.strides.size(); ++which) {
      for (std::size_t m = 0; m < count; ++m) {
        const Array array = array_of(which, first + m);
        decode(array, row, rows, room_.reserve(decoding_room(array, rows)), decoded_.data());
        for (std::size_t j = 0; j < array.columns; ++j) {
          double* const hi = values + 2 * (column + j) * stride;
          std::copy_n(decoded_[j].hi, rows, hi + m * rows);
          if (!decoded_[j].lo) continue;
          if (!columns_[column + j].lo) std::fill_n(hi + stride, count * rows, 0);
          columns_[column + j].lo = hi + stride;
          std::copy_n(decoded_[j].lo, rows, hi + stride + m * rows);
        }
      }
      column += batch_.first.arrays[which].columns;
    }
    return {first * batch_.first.rows + row,
            count * rows,
            {columns_.data(), width},
            plan_.layout.weighted ? columns_[width].hi : nullptr,
            {},
            {}};
  }

  const MemberPlan& plan_;
  const SeriesBatch& batch_;
  Missing missing_;
  double* results_;
  std::size_t previous_first_ = 0;
  MemberWorker worker_;
  BlockSummer summer_;
  SegmentReader reader_;
  Screen screen_;
  Stretches stretches_;
  std::vector<double> sums_;
  Buffer<double> values_, room_;
  std::vector<Column> columns_, decoded_;
};

}  // namespace

void fit_batch(const MemberPlan& plan, const SeriesBatch& batch, Missing missing, double* results,
               MemberCounts& counts, const Schedule& schedule) {
  const std::size_t fitting = std::min<std::size_t>(
      task_rows / batch.first.rows, plan.is_wide() && !shares_design(plan, batch) ? 1 : 64);
  const std::size_t per_task = fitting >= 8 ? fitting / 8 * 8 : std::max<std::size_t>(fitting, 1);
  const auto make_task = [&] {
    return
        [&, task = std::make_shared<BatchTask>(plan, batch, missing, results)](std::size_t number) {
          const std::size_t first = number * per_task;
          const std::size_t count = std::min(per_task, batch.count - first);
          task->run(first, count);
          counts.add(count, [&, size = plan.result_layout().size](std::size_t m) {
            return results + (first + m) * size;
          });
        };
  };
  run_tasks((batch.count + per_task - 1) / per_task, make_task, schedule);
}

}  // namespace sigmafit
