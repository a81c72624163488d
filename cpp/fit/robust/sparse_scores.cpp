#include "fit/robust/sparse_scores.hpp"

#include <cmath>

#include "base/batches.hpp"

namespace sigmafit {

ScorePlaces::ScorePlaces(const Design& design) : places(design.columns()) {
  for (const bool is_dense : {true, false}) {
    for (std::size_t t = 0; t < design.terms().size(); ++t) {
      if (design.terms()[t].factors.empty() != is_dense) continue;
      sparse_terms += is_dense ? 0 : 1;
      for (std::size_t i = 0; i < design.width_of(t); ++i)
        columns.push_back(static_cast<std::uint32_t>(design.first_column(t) + i));
    }
    dense = is_dense ? columns.size() : dense;
  }
  for (std::uint32_t place = 0; place < width(); ++place) places[columns[place]] = place;
}

std::size_t SparseScorer::read(const ScoredRows& rows) {
  const std::size_t count = rows.block.rows;
  const auto is_used = [&](std::size_t i) { return !std::isnan(rows.weighted_residuals[i]); };
  used_ = rows.are_all_used ? nullptr : room_.reserve(count + 1);
  return kept_ = used_ ? list_where(count, used_, is_used).size() : count;
}

void SparseScorer::write(const ScoredRows& rows, double* dense, std::size_t first_row,
                         std::vector<SparseScore>& sparse) {
  const std::size_t count = rows.block.rows;
  const std::size_t width = places_.dense;
  const std::size_t terms = places_.sparse_terms;
  const std::size_t stride = column_stride(count);
  double* const scores = scores_.reserve((width + terms) * stride);
  std::copy_n(rows.weighted_residuals, count, scores);
  std::vector<const std::int32_t*> columns;
  for (std::size_t t = 0, next = 1; t + 1 < width + terms; ++t) {
    const std::int32_t* const own = rows.terms.columns_of(t);
    rows.terms.multiply(job_.target, t, rows.weighted_residuals,
                        scores + (own ? width + columns.size() : next++) * stride);
    if (own) columns.push_back(own);
  }

  const auto bytes = static_cast<std::ptrdiff_t>(stride * sizeof(double));
  kernel().convert.to_columns(
      {reinterpret_cast<const char*>(scores), bytes, width, count, Scalar::f64}, dense, width);
  for (std::size_t i = 0; used_ && i < kept_; ++i) {
    if (used_[i] != i) std::copy_n(dense + used_[i] * width, width, dense + i * width);
  }

  std::size_t end = sparse.size();
  sparse.resize(end + kept_ * terms);
  for (std::size_t i = 0; terms > 0 && i < kept_; ++i) {
    const std::size_t row = used_ ? used_[i] : i;
    for (std::size_t t = 0; t < terms; ++t) {
      const std::int32_t column = columns[t][row];
      sparse[end] = {static_cast<std::uint32_t>(first_row + i), places_.places[std::max(column, 0)],
                     scores[(width + t) * stride + row]};
      end += column >= 0 ? 1 : 0;
    }
  }
  sparse.resize(end);
}

SparseProducts::SparseProducts(const ScorePlaces& places, std::size_t lags)
    : places_(places),
      lags_(lags),
      dense_stride_((places.dense + 7) / 8 * 8),
      with_dense_(2 * places.width() * dense_stride_),
      pairs_(Matrix::zeros(places.width(), places.width())) {}

void SparseProducts::add(std::span<const double> dense, std::span<const SparseScore> sparse) {
  kernel().scores.add_sparse_products({
      .rows = dense.size() / places_.dense,
      .lags = lags_,
      .width = places_.width(),
      .dense = dense.data(),
      .dense_count = places_.dense,
      .sparse = sparse.data(),
      .sparse_count = sparse.size(),
      .with_dense = with_dense_.data(),
      .dense_stride = dense_stride_,
      .pairs = pairs_.entries.data(),
      .heartbeat = pulse,
  });
}

void SparseProducts::add_to(Matrix& total, double factor) {
  const DD share = widened(factor) / widened(static_cast<double>(lags_ + 1));
  for (std::size_t a = 0; a < places_.width(); ++a) {
    const double* const words = &with_dense_[2 * a * dense_stride_];
    for (std::size_t b = 0; b <= a; ++b) {
      const DD product = b < places_.dense ? two_sum(words[b], words[dense_stride_ + b])
                                           : pairs_.at(a, b) + pairs_.at(b, a);
      const std::size_t row = places_.columns[a];
      const std::size_t column = places_.columns[b];
      total.at(column, row) = total.at(row, column) =
          add_product(total.at(row, column), product, share);
    }
  }
}

}  // namespace sigmafit
