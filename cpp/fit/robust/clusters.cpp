// Sums the scores within each cluster, and then the products of those sums as if they were rows.
#include <cmath>
#include <deque>
#include <stdexcept>
#include <utility>

#include "base/batches.hpp"
#include "base/pool.hpp"
#include "base/zeroed_array.hpp"
#include "fit/accumulate.hpp"
#include "fit/robust/middle.hpp"
#include "pass/key_index.hpp"
#include "sources/array_source.hpp"

namespace sigmafit {
namespace {

/// Clusters are numbered by their first rows, so no result depends on the words of their keys.
struct ClusterSums {
  KeyIndex keys;
  ZeroedArray sums;
};

/// What a piece adds. A cell is a cluster, or with two keys a pair of them, or else a single row.
struct ClusteredPiece {
  /// A score in a column of a factor.
  struct Entry {
    std::uint32_t cell, place;
    double score;
  };

  std::vector<std::vector<std::uint64_t>> words;  ///< by key and cell
  std::vector<double> dense;  ///< by cell, and with room to spare: the terms without factors
  std::vector<Entry> sparse;
};

class ClustersMiddle : public Middle {
 public:
  explicit ClustersMiddle(const MiddleJob& job)
      : job_(job), levels_(job.layout.keys), tables_(2 * job.layout.keys - 1), columns_{0} {
    const Design& design = job.fit.design;
    for (const bool is_dense : {true, false}) {
      for (std::size_t t = 0; t < design.terms().size(); ++t) {
        if (design.terms()[t].factors.empty() != is_dense) continue;
        for (std::size_t i = 0; i < design.width_of(t); ++i)
          columns_.push_back(static_cast<std::uint32_t>(design.first_column(t) + i));
      }
      dense_ = is_dense ? columns_.size() : dense_;
    }
    places_.resize(columns_.size());
    for (std::uint32_t place = 0; place < columns_.size(); ++place)
      places_[columns_[place]] = place;
  }

  /// More than it is, for pieces that stay in the cache until their commits.
  [[nodiscard]] std::size_t products_per_row() const override { return 20 * dense_; }
  std::unique_ptr<Worker> worker() override;

  Total take() override {
    const std::size_t width = columns_.size();
    Total total{Matrix::zeros(width, width), {}};
    for (std::size_t j = 0; j < tables_.size(); ++j) {
      const ClusterSums table = std::move(tables_[j]);
      const auto stride = static_cast<std::ptrdiff_t>(width * sizeof(double));
      const Grid values{reinterpret_cast<const char*>(table.sums.data()), stride, sizeof(double)};
      ArraySource source({{Array{values, {}, width, {}}}, {}, table.keys.size()}, width, false);
      const Moments moments = accumulate(source, 1, Missing::drop_jointly, job_.schedule);
      add_products_about_zero(moments, widened(j < 2 ? 1.0 : -1.0), columns_, total.products);
      if (j < 2) total.clusters.push_back(table.keys.size());
    }
    return total;
  }

 private:
  class Grouper;

  std::shared_ptr<ClusteredPiece> spare_piece() {
    auto piece = spares_.take();
    piece->words.resize(levels_.size());
    for (auto& words : piece->words) words.clear();
    piece->sparse.clear();
    return piece;
  }

  void commit(const ClusteredPiece& piece) {
    const std::size_t cells = piece.words[0].size();
    std::vector<std::uint32_t> ids(cells);
    std::vector<std::uint64_t> pairs(tables_.size() > 1 ? cells : 0);
    for (std::size_t j = 0; j < tables_.size(); ++j) {
      ClusterSums& table = tables_[j];
      table.keys.insert_words((j < 2 ? piece.words[j] : pairs).data(), 1, cells, ids.data());
      for (std::size_t i = 0; j < 2 && i < pairs.size(); ++i) pairs[i] = pairs[i] << 32U | ids[i];
      table.sums.grow_to(table.keys.size() * columns_.size(), "the sums of the clusters");
      kernel().scores.add_to_rows(piece.dense.data(), dense_, ids.data(), cells, table.sums.data(),
                                  columns_.size());
      for (const auto [cell, place, score] : piece.sparse)
        table.sums.data()[ids[cell] * columns_.size() + place] += score;
    }
  }

  MiddleJob job_;
  std::deque<Levels> levels_;
  std::vector<ClusterSums> tables_;     ///< of each key, and of their pairs
  std::vector<std::uint32_t> columns_;  ///< at each place in a cluster's sums; the dense ones first
  std::vector<std::uint32_t> places_;   ///< of each column
  std::size_t dense_ = 0;
  Pool<ClusteredPiece> spares_;
};

class ClustersMiddle::Grouper : public Middle::Worker {
 public:
  explicit Grouper(ClustersMiddle& middle) : middle_(middle), indexes_(middle.tables_.size()) {
    for (Levels& levels : middle.levels_) coders_.emplace_back(levels, NewLevels::add);
  }

  void add(const ScoredRows& rows) override {
    const std::size_t count = rows.block.rows;
    const auto is_used = [&](std::size_t i) { return !std::isnan(rows.weighted_residuals[i]); };
    std::uint32_t* const used = rows.are_all_used ? nullptr : used_.reserve(count + 1);
    const std::size_t kept = used ? list_where(count, used, is_used).size() : count;
    const std::size_t before = piece_->words[0].size();
    const std::uint32_t* const cells = find_cells(rows.block, used, kept);

    const Design& design = middle_.job_.fit.design;
    const std::size_t dense = middle_.dense_;
    const std::size_t stride = column_stride(count);
    double* const scores = scores_.reserve((dense + 1) * stride);
    std::copy_n(rows.weighted_residuals, count, scores);
    for (std::size_t t = 0, next = 1; t < design.terms().size(); ++t) {
      const std::int32_t* const columns = rows.terms.columns_of(t);
      double* const own = scores + (columns ? dense : next++) * stride;
      rows.terms.multiply(middle_.job_.target, t, rows.weighted_residuals, own);
      for (std::size_t i = 0; columns && i < kept; ++i) {
        const std::size_t row = used ? used[i] : i;
        if (columns[row] >= 0)
          piece_->sparse.push_back({cells[i], middle_.places_[columns[row]], own[row]});
      }
    }
    const std::size_t needed = (is_grouping_ ? piece_->words[0].size() : before + count) * dense;
    if (piece_->dense.size() < needed) piece_->dense.resize(needed);
    double* const by_row =
        is_grouping_ ? by_row_.reserve(dense * count) : piece_->dense.data() + before * dense;
    const auto bytes = static_cast<std::ptrdiff_t>(stride * sizeof(double));
    kernel().convert.to_columns(
        {reinterpret_cast<const char*>(scores), bytes, dense, count, Scalar::f64}, by_row, dense);
    for (std::size_t i = 0; used && i < kept; ++i) {
      if (used[i] != i) std::copy_n(by_row + used[i] * dense, dense, by_row + i * dense);
    }
    if (!is_grouping_) return;
    std::fill(piece_->dense.data() + before * dense, piece_->dense.data() + needed, 0);
    kernel().scores.add_to_rows(by_row, dense, cells, kept, piece_->dense.data(), dense);
    // Where a piece starts with few repeats, looking each key up twice would gain nothing.
    is_grouping_ = before > 0 || 4 * piece_->words[0].size() <= 3 * kept;
  }

  Sink::Commit finish_piece() override {
    for (KeyIndex& index : indexes_) index.clear();
    is_grouping_ = true;
    return [&middle = middle_, piece = std::exchange(piece_, middle_.spare_piece())] {
      middle.commit(*piece);
    };
  }

 private:
  const std::uint32_t* find_cells(const Block& block, const std::uint32_t* used, std::size_t kept) {
    std::uint32_t* const cells = cells_.reserve(block.rows);
    const std::size_t keys = coders_.size();
    std::uint64_t* const pairs = words_.reserve((keys + 1) * block.rows);
    const auto words_of = [&](std::size_t j) { return pairs + (j + 1) * block.rows; };
    for (std::size_t j = 0; j < keys; ++j) {
      std::uint64_t* const words = words_of(j);
      coders_[j].code(block.keys[j], block.rows, words);
      for (std::size_t i = 0; used && i < kept; ++i) words[i] = words[used[i]];
      if (!is_grouping_) {
        std::iota(cells, cells + kept, piece_->words[j].size());
        piece_->words[j].insert(piece_->words[j].end(), words, words + kept);
        continue;
      }
      indexes_[j].insert_words(words, 1, kept, cells);
      for (std::size_t i = 0; keys == 2 && i < kept; ++i)
        pairs[i] = (j == 0 ? 0 : pairs[i] << 32U) | cells[i];
    }
    if (!is_grouping_) return cells;
    if (keys == 2) indexes_[2].insert_words(pairs, 1, kept, cells);
    for (std::size_t i = 0; piece_->words[0].size() < indexes_.back().size(); ++i) {
      const bool is_new = cells[i] == piece_->words[0].size();
      for (std::size_t j = 0; is_new && j < keys; ++j) piece_->words[j].push_back(words_of(j)[i]);
    }
    return cells;
  }

  ClustersMiddle& middle_;
  std::vector<KeyCoder> coders_;
  std::vector<KeyIndex> indexes_;
  std::shared_ptr<ClusteredPiece> piece_ = middle_.spare_piece();
  bool is_grouping_ = true;
  Buffer<std::uint32_t> used_, cells_;
  Buffer<std::uint64_t> words_;
  Buffer<double> scores_, by_row_;
};

std::unique_ptr<Middle::Worker> ClustersMiddle::worker() {
  return std::make_unique<Grouper>(*this);
}

}  // namespace

std::unique_ptr<Middle> middle_of_clusters(const MiddleJob& job) {
  if (job.layout.keys > 2) throw std::invalid_argument("clusters have one key or two");
  return std::make_unique<ClustersMiddle>(job);
}

}  // namespace sigmafit
