#include "pass/sample.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <utility>

#include "base/hashing.hpp"
#include "pass/screen.hpp"

namespace sigmafit {
namespace {

class SampleSink : public Sink {
 public:
  SampleSink(const Layout& layout, std::size_t least, bool only_usable)
      : width_(sample_width(layout)),
        predictors_(layout.predictors),
        least_(least),
        only_usable_(only_usable) {}

  [[nodiscard]] std::size_t products_per_row() const override { return 4 + width_; }
  std::unique_ptr<Worker> worker() override { return std::make_unique<Picker>(*this); }
  std::vector<double> take() { return std::move(kept_); }

 private:
  class Picker : public Worker {
   public:
    explicit Picker(SampleSink& sink) : sink_(sink) {}

    void consume(const Block& block) override {
      screen_.unusable_rows(block, Missing::drop);
      const double bound = sink_.bound_;
      for (std::size_t i = 0; i < block.rows; ++i) {
        const auto bits =
            static_cast<std::int64_t>(scrambled(scrambled(block.first_row + i + 1)) >> 11U);
        const double lot = static_cast<double>(bits) * 0x1p-53;
        if (lot >= bound || (sink_.only_usable_ && !is_usable(block, i))) continue;
        piece_.push_back(lot);
        for (const auto [hi, lo] : block.columns) {
          piece_.push_back(hi[i]);
          piece_.push_back(lo ? lo[i] : 0);
        }
        if (block.weights) piece_.push_back(block.weights[i]);
      }
    }

    Commit finish_piece() override {
      Commit commit = [&sink = sink_, rows = piece_] { sink.keep(rows); };
      piece_.clear();
      return commit;
    }

   private:
    /// By some target.
    [[nodiscard]] bool is_usable(const Block& block, std::size_t row) const {
      const auto lacks = [&](Column column) { return std::isnan(column.hi[row]); };
      const auto targets = block.columns.subspan(sink_.predictors_);
      return (!block.weights || block.weights[row] > 0) &&
             std::ranges::none_of(block.columns.first(sink_.predictors_), lacks) &&
             (targets.empty() || !std::ranges::all_of(targets, lacks));
    }

    SampleSink& sink_;
    Screen screen_;
    std::vector<double> piece_;
  };

  void drop_beyond_bound(std::size_t from) {
    const double bound = bound_;
    std::size_t end = from;
    for (std::size_t i = from; i < kept_.size(); i += width_) {
      if (kept_[i] >= bound) continue;
      for (std::size_t j = 0; j < width_; ++j) kept_[end++] = kept_[i + j];
    }
    kept_.resize(end);
  }

  void keep(const std::vector<double>& rows) {
    kept_.insert(kept_.end(), rows.begin(), rows.end());
    drop_beyond_bound(kept_.size() - rows.size());
    if (kept_.size() <= 2 * least_ * width_) return;
    std::vector<double> lots;
    for (std::size_t i = 0; i < kept_.size(); i += width_) lots.push_back(kept_[i]);
    std::ranges::nth_element(lots, lots.begin() + static_cast<std::ptrdiff_t>(least_));
    bound_ = lots[least_];
    drop_beyond_bound(0);
  }

  std::size_t width_, predictors_, least_;
  bool only_usable_;
  std::atomic<double> bound_ = 1;
  std::vector<double> kept_;
};

}  // namespace

std::vector<double> sample_rows(Source& source, std::size_t least, bool only_usable,
                                const Schedule& schedule) {
  SampleSink sink(source.layout(), least, only_usable);
  drive(source, sink, schedule);
  return sink.take();
}

}  // namespace sigmafit
