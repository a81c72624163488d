// Newey and West's errors beside factors with many levels. A row meets each of its `lags`
// neighbours as it is committed, which costs the same however many levels there are.
#include <utility>

#include "fit/robust/sparse_scores.hpp"

namespace sigmafit {
namespace {

struct ScoreRows {
  std::vector<double> dense;
  std::vector<SparseScore> sparse;
};

class SparseWindowsMiddle : public Middle {
 public:
  SparseWindowsMiddle(const MiddleJob& job, std::size_t lags)
      : job_(job), lags_(lags), places_(job.fit.design), products_(places_, lags) {
    pad();
  }

  [[nodiscard]] std::size_t products_per_row() const override { return 20 * places_.dense + lags_; }
  std::unique_ptr<Worker> worker() override { return std::make_unique<Collector>(*this); }

  Total take() override {
    const Pacer pacer(job_.schedule.heartbeat);
    pad();
    products_.add(waiting_.dense, waiting_.sparse);
    Total total{Matrix::zeros(places_.width(), places_.width()), {}};
    products_.add_to(total.products, 1);
    return total;
  }

 private:
  class Collector : public Worker {
   public:
    explicit Collector(SparseWindowsMiddle& middle)
        : middle_(middle), scorer_(middle.job_, middle.places_) {}

    void add(const ScoredRows& rows) override {
      const std::size_t width = middle_.places_.dense;
      const std::size_t first = piece_.dense.size() / width;
      const std::size_t kept = scorer_.read(rows);
      piece_.dense.resize((first + rows.block.rows) * width);
      scorer_.write(rows, piece_.dense.data() + first * width, first, piece_.sparse);
      piece_.dense.resize((first + kept) * width);
    }

    Sink::Commit finish_piece() override {
      return [&middle = middle_, piece = std::exchange(piece_, {})] { middle.commit(piece); };
    }

   private:
    SparseWindowsMiddle& middle_;
    SparseScorer scorer_;
    ScoreRows piece_;
  };

  void pad() { waiting_.dense.resize(waiting_.dense.size() + lags_ * places_.dense); }
  [[nodiscard]] std::size_t rows() const { return waiting_.dense.size() / places_.dense; }

  void commit(const ScoreRows& piece) {
    auto& [dense, sparse] = waiting_;
    const auto first = static_cast<std::uint32_t>(rows());
    for (const auto [row, place, score] : piece.sparse)
      sparse.push_back({first + row, place, score});
    dense.insert(dense.end(), piece.dense.begin(), piece.dense.end());
    if (rows() < 4 * lags_) return;

    // The last rows still lack their later neighbours, and need their earlier ones.
    products_.add(dense, sparse);
    const auto done = static_cast<std::uint32_t>(rows() - 2 * lags_);
    dense.erase(dense.begin(), dense.begin() + static_cast<std::ptrdiff_t>(done * places_.dense));
    sparse.erase(sparse.begin(), std::ranges::lower_bound(sparse, done, {}, &SparseScore::row));
    for (SparseScore& score : sparse) score.row -= done;
  }

  MiddleJob job_;
  std::size_t lags_;
  ScorePlaces places_;
  SparseProducts products_;
  ScoreRows waiting_;
};

}  // namespace

std::unique_ptr<Middle> middle_of_sparse_windows(const MiddleJob& job, std::size_t lags) {
  const ScorePlaces places(job.fit.design);
  const std::size_t terms = places.dense + places.sparse_terms;
  // Measured, in the time of a product of dummy columns.
  const std::size_t cost =
      64 * (lags + 1) * places.sparse_terms * places.sparse_terms + 20 * terms * (places.dense + 4);
  if (cost >= places.width() * places.width()) return nullptr;
  return std::make_unique<SparseWindowsMiddle>(job, lags);
}

}  // namespace sigmafit
