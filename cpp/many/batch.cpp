#include "many/batch.hpp"

#include <algorithm>
#include <utility>

#include "moments/stored_sums.hpp"
#include "sources/array_decode.hpp"

namespace sigmafit {
namespace {

/// Rows that one task holds at once, over all its series.
constexpr std::size_t task_rows = 16384;

bool shares_design(const MemberPlan& plan, const SeriesBatch& batch) {
  const auto is_shared = [](SeriesStride stride) { return stride.values == 0 && stride.mask == 0; };
  return std::ranges::all_of(batch.axes, [&](const SeriesAxis& axis) {
    return is_shared(axis.strides[0]) && (!plan.layout.weighted || is_shared(axis.strides[2]));
  });
}

/// Whether neighbours in memory are different series, as in a stack of images.
bool is_interleaved(const SeriesBatch& batch) {
  return std::abs(batch.axes[0].strides[1].values) <
         std::abs(batch.first.arrays[1].values.row_stride);
}

class BatchTask {
 public:
  BatchTask(const MemberPlan& plan, const SeriesBatch& batch, Missing missing, double* results)
      : plan_(plan),
        batch_(batch),
        missing_(missing),
        results_(results),
        worker_(plan),
        summer_(plan.basis),
        short_cut_(plan.basis, Precision::exact) {}

  void run(std::size_t first, std::size_t count) {
    const std::size_t length = batch_.first.rows;
    double* const results = results_ + first * plan_.result_layout().size;
    if (shares_design(plan_, batch_) && count > 1 && fit_as_targets(first, count, results)) return;

    if (plan_.is_wide() && count > 1) {
      for (std::size_t m = 0; m < count; ++m) run(first + m, 1);
      return;
    }
    sums_.assign(count * plan_.member_size(), 0);
    for (std::size_t row = 0; row < length; row += task_rows / count) {
      const std::size_t rows = std::min(task_rows / count, length - row);
      const Block block = read(first, count, row, rows);
      try {
        screen_.unusable_rows(block, missing_);
      } catch (BadValue& bad) {
        bad.row = (first + bad.row / rows) * length + row + bad.row % rows;
        throw;
      }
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
    for (const auto& [count, strides] : batch_.axes) {
      array.values.start += strides[which].values * static_cast<std::ptrdiff_t>(series % count);
      array.mask.start += strides[which].mask * static_cast<std::ptrdiff_t>(series % count);
      series /= count;
    }
    return array;
  }

  /// As many of these series as are evenly spaced, as the columns of one array.
  [[nodiscard]] Array side_by_side(std::size_t which, std::size_t first, std::size_t most) const {
    const auto& [count, strides] = batch_.axes[0];
    Array array = array_of(which, first);
    array.columns = std::min(most, count - first % count);
    array.values.column_stride = strides[which].values;
    array.mask.column_stride = strides[which].mask;
    return array;
  }

  /// The memory that this thread will read after these rows of `y`.
  Upcoming upcoming_after(const Array& y, std::size_t first, std::size_t row, std::size_t rows) {
    const std::size_t length = batch_.first.rows;
    const bool is_last = row + rows == length;
    // Threads mostly take turns, so the next series here are as far ahead as these were.
    const std::size_t next = is_last ? 2 * first - std::exchange(previous_first_, first) : first;
    const Grid grid = array_of(1, std::min(next, batch_.count() - 1)).values;
    const auto series_bytes = static_cast<std::size_t>(y.values.column_stride);
    upcoming_.clear();
    if (series_bytes == length * y.encoding.bytes) {
      upcoming_.push_back({grid.start, y.columns * series_bytes});
    } else if (series_bytes == y.encoding.bytes) {
      const std::size_t from = is_last ? 0 : row + rows;
      for (std::size_t i = from; i < std::min(from + rows, length); ++i)
        upcoming_.push_back({grid.at(i, 0), y.columns * series_bytes});
    }
    return {upcoming_.data(), upcoming_.size()};
  }

  /// Series on one design are the targets of one fit, unless some have gaps.
  bool fit_as_targets(std::size_t first, std::size_t count, double* results) {
    Segment segment = batch_.first;
    segment.arrays[1] = side_by_side(1, first, count);
    if (segment.arrays[1].columns < count) return false;
    std::optional<Sums> sums = sum_stored(segment, first);
    if (!sums) sums = sum_blocks(segment, first);
    if (!sums) return false;
    auto moments = std::make_shared<Moments>(Moments{plan_.layout.types, {}});
    moments->types.resize(plan_.layout.predictors + count, plan_.layout.types.back());
    moments->cohorts.push_back({indices(count), std::move(*sums)});
    plan_.write(solve(std::move(moments), plan_.model, Detail::errors, {1, {}}), results,
                plan_.result_layout().size);
    return true;
  }

  std::optional<Sums> sum_stored(const Segment& segment, std::size_t first) {
    const std::size_t count = segment.arrays[1].columns;
    if (plan_.layout.weighted || !short_cut_.suits(count)) return std::nullopt;
    Sums total(plan_.basis, count);
    for (std::size_t row = 0; row < segment.rows; row += task_rows) {
      StoredRows* const rows = reader_.read_stored(segment, short_cut_.decoded_columns(), row,
                                                   std::min(task_rows, segment.rows - row));
      if (!rows) return std::nullopt;
      rows->decoded.upcoming = upcoming_after(segment.arrays[1], first, row, rows->decoded.rows);
      std::optional<Sums> part = short_cut_.sum(*rows);
      if (!part) return std::nullopt;
      total += std::move(*part);
    }
    return total;
  }

  std::optional<Sums> sum_blocks(const Segment& segment, std::size_t first) {
    const Array& y = segment.arrays[1];
    for (std::size_t row = 0; row < segment.rows; row += task_rows / y.columns) {
      const std::size_t rows = std::min(task_rows / y.columns, segment.rows - row);
      Block& block = reader_.read(segment, plan_.layout.weighted, row, rows);
      block.upcoming = upcoming_after(y, first, row, rows);
      if (summer_.add_if_clean(block)) continue;
      if (row > 0) summer_.take(y.columns);
      return std::nullopt;
    }
    return summer_.take(y.columns);
  }

  /// The same rows of several series, one series after the other.
  Block read(std::size_t first, std::size_t count, std::size_t row, std::size_t rows) {
    const std::size_t width = plan_.layout.types.size();
    const std::size_t stride = column_stride(count * rows);
    double* const values = values_.reserve(2 * (width + 1) * stride);
    columns_.resize(width + 1);
    decoded_.resize(std::max(width, count));
    for (std::size_t j = 0; j <= width; ++j) columns_[j] = {values + 2 * j * stride, nullptr};
    for (std::size_t which = 0, column = 0; which < batch_.first.arrays.size(); ++which) {
      const std::size_t own_columns = batch_.first.arrays[which].columns;
      const bool are_together = own_columns == 1 && batch_.axes[0].strides[which].values != 0;
      for (std::size_t m = 0; m < count;) {
        const Array array =
            are_together ? side_by_side(which, first + m, count - m) : array_of(which, first + m);
        decode(array, row, rows, room_.reserve(decoding_room(array, rows)), decoded_.data());
        for (std::size_t k = 0; k < array.columns; ++k) {
          const std::size_t j = column + (are_together ? 0 : k);
          const std::size_t start = (m + (are_together ? k : 0)) * rows;
          double* const hi = values + 2 * j * stride;
          std::copy_n(decoded_[k].hi, rows, hi + start);
          if (!decoded_[k].lo) continue;
          if (!columns_[j].lo) std::fill_n(hi + stride, count * rows, 0);
          columns_[j].lo = hi + stride;
          std::copy_n(decoded_[k].lo, rows, hi + stride + start);
        }
        m += are_together ? array.columns : 1;
      }
      column += own_columns;
    }
    return {0,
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
  StoredSummer short_cut_;
  SegmentReader reader_;
  Screen screen_;
  Stretches stretches_;
  std::vector<double> sums_;
  Buffer<double> values_, room_;
  std::vector<Column> columns_, decoded_;
  std::vector<MemorySpan> upcoming_;
};

}  // namespace

void fit_batch(const MemberPlan& plan, const SeriesBatch& batch, Missing missing, double* results,
               MemberCounts& counts, const Schedule& schedule) {
  const std::size_t total = batch.count();
  const std::size_t fitting = std::min<std::size_t>(
      std::max<std::size_t>(task_rows / batch.first.rows, is_interleaved(batch) ? 64 : 0),
      plan.is_wide() && !shares_design(plan, batch) ? 1 : 64);
  const std::size_t per_task = fitting >= 8 ? fitting / 8 * 8 : std::max<std::size_t>(fitting, 1);
  // A task stays within one line of a long axis, where series are evenly spaced.
  const std::size_t line = batch.axes[0].count >= 16 ? batch.axes[0].count : total;
  const std::size_t per_line = (line + per_task - 1) / per_task;
  const auto make_task = [&] {
    return
        [&, task = std::make_shared<BatchTask>(plan, batch, missing, results)](std::size_t number) {
          const std::size_t first = number / per_line * line + number % per_line * per_task;
          const std::size_t count = std::min(per_task, line - first % line);
          task->run(first, count);
          counts.add(count, [&, size = plan.result_layout().size](std::size_t m) {
            return results + (first + m) * size;
          });
        };
  };
  run_tasks(total / line * per_line, make_task, schedule);
}

}  // namespace sigmafit
