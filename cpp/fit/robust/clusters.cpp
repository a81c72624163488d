// Sums the scores within each cluster, and then the products of those sums as if they were rows.
#include <deque>
#include <stdexcept>
#include <utility>

#include "base/pool.hpp"
#include "fit/robust/cluster_sums.hpp"
#include "pass/key_index.hpp"

namespace sigmafit {
namespace {

/// Clusters are numbered by their first rows, so no result depends on the words of their keys.
struct Clusters {
  KeyIndex keys;
  ClusterSums sums;
};

/// What a piece adds. A cell is a cluster, or with two keys a pair of them, or else a single row.
struct ClusteredPiece {
  std::vector<std::vector<std::uint64_t>> words;  ///< by key and cell
  std::vector<double> dense;        ///< by cell, and with room to spare: the terms without factors
  std::vector<SparseScore> sparse;  ///< their rows are cells
};

class ClustersMiddle : public Middle {
 public:
  explicit ClustersMiddle(const MiddleJob& job)
      : job_(job),
        places_(job.fit.design),
        levels_(job.layout.keys),
        tables_(2 * job.layout.keys - 1, {{}, ClusterSums(places_)}) {}

  /// More than it is, for pieces that stay in the cache until their commits.
  [[nodiscard]] std::size_t products_per_row() const override { return 20 * places_.dense; }
  std::unique_ptr<Worker> worker() override;

  Total take() override {
    Total total{Matrix::zeros(places_.width(), places_.width()), {}};
    for (std::size_t j = 0; j < tables_.size(); ++j) {
      if (j < 2) total.clusters.push_back(tables_[j].keys.size());
      tables_[j].keys = {};
      tables_[j].sums.add_products_to(total.products, j < 2 ? 1 : -1, job_.schedule);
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
      Clusters& table = tables_[j];
      table.keys.insert_words((j < 2 ? piece.words[j] : pairs).data(), 1, cells, ids.data());
      for (std::size_t i = 0; j < 2 && i < pairs.size(); ++i) pairs[i] = pairs[i] << 32U | ids[i];
      table.sums.add(piece.dense.data(), piece.sparse, ids, table.keys.size());
    }
  }

  MiddleJob job_;
  ScorePlaces places_;
  std::deque<Levels> levels_;
  std::vector<Clusters> tables_;  ///< of each key, and of their pairs
  Pool<ClusteredPiece> spares_;
};

class ClustersMiddle::Grouper : public Middle::Worker {
 public:
  explicit Grouper(ClustersMiddle& middle)
      : middle_(middle), scorer_(middle.job_, middle.places_), indexes_(middle.tables_.size()) {
    for (Levels& levels : middle.levels_) coders_.emplace_back(levels, NewLevels::add);
  }

  void add(const ScoredRows& rows) override {
    const std::size_t count = rows.block.rows;
    const std::size_t kept = scorer_.read(rows);
    const std::size_t before = piece_->words[0].size();
    const std::uint32_t* const cells = find_cells(rows.block, scorer_.used(), kept);

    const std::size_t dense = middle_.places_.dense;
    const std::size_t needed = (is_grouping_ ? piece_->words[0].size() : before + count) * dense;
    if (piece_->dense.size() < needed) piece_->dense.resize(needed);
    double* const by_row =
        is_grouping_ ? by_row_.reserve(dense * count) : piece_->dense.data() + before * dense;
    const std::size_t listed = piece_->sparse.size();
    scorer_.write(rows, by_row, is_grouping_ ? 0 : before, piece_->sparse);
    if (!is_grouping_) return;
    for (SparseScore& score : std::span(piece_->sparse).subspan(listed))
      score.row = cells[score.row];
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
  SparseScorer scorer_;
  std::vector<KeyCoder> coders_;
  std::vector<KeyIndex> indexes_;
  std::shared_ptr<ClusteredPiece> piece_ = middle_.spare_piece();
  bool is_grouping_ = true;
  Buffer<std::uint32_t> cells_;
  Buffer<std::uint64_t> words_;
  Buffer<double> by_row_;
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
