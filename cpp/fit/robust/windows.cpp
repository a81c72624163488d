// Two rows that are j apart share `lags + 1 - j` of the windows of `lags + 1` rows. So Bartlett's
// weights come from the products of all moving sums of the scores, padded with zeros at both ends.
#include <cmath>
#include <utility>

#include "base/machine.hpp"
#include "fit/robust/outer_products.hpp"

namespace sigmafit {
namespace {

/// Consecutive rows of scores, by column.
class ScoreColumns {
 public:
  explicit ScoreColumns(std::size_t width) : width_(width) {}

  [[nodiscard]] std::size_t rows() const { return rows_; }
  [[nodiscard]] std::size_t stride() const { return stride_; }
  double* column(std::size_t j) { return values_.data() + j * stride_; }

  /// Returns the first new row's place in the first column. The new values are arbitrary.
  double* grow(std::size_t count) {
    if (rows_ + count > stride_) {
      const std::size_t stride = column_stride(std::max(rows_ + count, stride_ + stride_ / 2));
      check_memory("the scores within the lags", 4.0 * sizeof(double) * double(width_ * stride));
      std::vector<double> values(width_ * stride);
      for (std::size_t j = 0; j < width_; ++j) std::copy_n(column(j), rows_, &values[j * stride]);
      values_ = std::move(values);
      stride_ = stride;
    }
    return column(0) + std::exchange(rows_, rows_ + count);
  }

  void append(ScoreColumns& other, std::size_t first, std::size_t count) {
    double* const to = grow(count);
    for (std::size_t j = 0; j < width_; ++j)
      std::copy_n(other.column(j) + first, count, to + j * stride_);
  }

  void append_zeros(std::size_t count) {
    double* const to = grow(count);
    for (std::size_t j = 0; j < width_; ++j) std::fill_n(to + j * stride_, count, 0.0);
  }

  /// Of the rows from `first` on, keeps those for which `marks` is not NaN.
  void drop_unused(std::size_t first, const double* marks) {
    std::size_t end = first;
    for (std::size_t j = 0; j < width_; ++j) {
      double* const values = column(j);
      end = first;
      for (std::size_t i = first; i < rows_; ++i) {
        values[end] = values[i];
        end += std::isnan(marks[i - first]) ? 0 : 1;
      }
    }
    rows_ = end;
  }

  void keep_last(std::size_t count) {
    if (count >= rows_) return;
    for (std::size_t j = 0; j < width_; ++j)
      std::copy(column(j) + rows_ - count, column(j) + rows_, column(j));
    rows_ = count;
  }

 private:
  std::size_t width_, rows_ = 0, stride_ = 0;
  std::vector<double> values_;
};

/// Hands the moving sums of some scores to a sink.
class MovingSums {
 public:
  MovingSums(Sink& sink, std::size_t terms, std::size_t lags)
      : scores(terms),
        summer(sink.worker()),
        lags_(lags),
        block_rows_(block_rows_for({std::vector<ColumnType>(terms), terms})),
        columns_(terms) {}

  /// Sums each window that lies within the scores, and keeps the last `lags` rows.
  void flush() {
    if (scores.rows() <= lags_) return;
    const std::size_t count = scores.rows() - lags_;
    const std::size_t stride = lags_ == 0 ? scores.stride() : column_stride(count);
    double* const sums = lags_ == 0 ? scores.column(0) : sums_.reserve(columns_.size() * stride);
    for (std::size_t j = 0; lags_ > 0 && j < columns_.size(); ++j)
      sum(scores.column(j), count, sums + j * stride);
    for (std::size_t first = 0; first < count; first += block_rows_) {
      for (std::size_t j = 0; j < columns_.size(); ++j)
        columns_[j] = {sums + j * stride + first, nullptr};
      summer->consume({0, std::min(block_rows_, count - first), columns_, nullptr, {}, {}});
    }
    scores.keep_last(lags_);
  }

  /// Waits until the new rows repay the work on the old ones.
  void flush_if_due() {
    if (scores.rows() >= lags_ + std::max(lags_, block_rows_ / 2)) flush();
  }

  ScoreColumns scores;
  std::unique_ptr<Sink::Worker> summer;

 private:
  /// A window is made of runs whose lengths are powers of two, so nothing is ever subtracted.
  void sum(const double* runs, std::size_t count, double* output) {
    const auto add = kernel().scores.add;
    const std::size_t stride = column_stride(scores.rows());
    double* const longer = runs_.reserve(2 * stride);
    const double* partial = nullptr;
    double* spare = longer;
    for (std::size_t length = 1, covered = 0;; length *= 2) {
      if (((lags_ + 1) & length) != 0) {
        if (partial) add(partial, runs + covered, count, output);
        if (!partial && runs == spare) spare += stride;  // these runs are still needed
        partial = partial ? output : runs;
        covered += length;
        if (covered > lags_) return;
      }
      const bool is_whole = 2 * length == lags_ + 1;
      add(runs, runs + length, scores.rows() + 1 - 2 * length, is_whole ? output : spare);
      if (is_whole) return;
      runs = spare;
    }
  }

  std::size_t lags_, block_rows_;
  std::vector<Column> columns_;
  Buffer<double> sums_, runs_;
};

/// Workers sum the windows within their pieces, and the commits those that cross between pieces.
class WindowsMiddle : public Middle {
 public:
  WindowsMiddle(const MiddleJob& job, std::size_t lags)
      : job_(job),
        lags_(lags),
        terms_(job.solution.terms),
        within_(outer_products(job)),
        between_(outer_products(job)),
        seams_(*between_, terms_, lags) {
    seams_.scores.append_zeros(lags);
  }

  [[nodiscard]] std::size_t products_per_row() const override {
    return within_->products_per_row();
  }
  std::unique_ptr<Worker> worker() override { return std::make_unique<Slider>(*this); }

  Total take() override {
    seams_.scores.append_zeros(lags_);
    seams_.flush();
    if (const auto commit = seams_.summer->finish_piece()) commit();
    Total total;
    const DD share = widened(1.0) / widened(static_cast<double>(lags_ + 1));
    within_->add_to(total, share);
    between_->add_to(total, share);
    return total;
  }

 private:
  class Slider : public Worker {
   public:
    explicit Slider(WindowsMiddle& middle)
        : middle_(middle),
          sums_(*middle.within_, middle.terms_, middle.lags_),
          head_(middle.terms_) {}

    void add(const ScoredRows& rows) override {
      ScoreColumns& scores = sums_.scores;
      const std::size_t first = scores.rows();
      double* const output = scores.grow(rows.block.rows);
      rows.terms.write_dense(middle_.job_.target, rows.weighted_residuals, output, scores.stride());
      if (!rows.are_all_used) scores.drop_unused(first, rows.weighted_residuals);
      const std::size_t added = scores.rows() - first;
      head_.append(scores, first, std::min(added, middle_.lags_ - head_.rows()));
      rows_ += added;
      sums_.flush_if_due();
    }

    Sink::Commit finish_piece() override {
      sums_.flush();
      const std::size_t width = middle_.terms_;
      ScoreColumns tail(width);
      const bool is_long = std::exchange(rows_, 0) > middle_.lags_;
      if (is_long) tail.append(sums_.scores, 0, middle_.lags_);
      sums_.scores.keep_last(0);
      return [&seams = middle_.seams_, within = sums_.summer->finish_piece(), is_long,
              head = std::exchange(head_, ScoreColumns(width)), tail = std::move(tail)]() mutable {
        if (within) within();
        seams.scores.append(head, 0, head.rows());
        if (!is_long) return seams.flush_if_due();
        seams.flush();
        seams.scores = std::move(tail);
      };
    }

   private:
    WindowsMiddle& middle_;
    MovingSums sums_;
    ScoreColumns head_;  ///< the piece's first `lags` rows
    std::size_t rows_ = 0;
  };

  MiddleJob job_;
  std::size_t lags_, terms_;
  std::unique_ptr<OuterProducts> within_, between_;
  MovingSums seams_;
};

}  // namespace

std::unique_ptr<Middle> middle_of_windows(const MiddleJob& job, std::size_t lags) {
  if (auto sparse = middle_of_sparse_windows(job, lags)) return sparse;
  return std::make_unique<WindowsMiddle>(job, lags);
}

}  // namespace sigmafit
