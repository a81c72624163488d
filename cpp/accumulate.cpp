#include "accumulate.hpp"

#include <utility>

namespace sigmafit {

class MomentsSink::Accumulator : public Sink::Worker {
 public:
  explicit Accumulator(MomentsSink& sink) : sink_(sink), summer_(sink.basis_) {}

  void consume(const Block& block) override {
    const Layout& layout = sink_.layout_;
    Moments moments{layout.types, {}};
    if (auto sums = summer_.sum_if_clean(block)) {
      moments.cohorts.push_back({indices(layout.targets()), std::move(*sums)});
    } else {
      for (Gaps& gaps : screen_.find_gaps(block, layout.predictors, sink_.missing_)) {
        Sums kept = summer_.sum_clean(screen_.close_gaps(block, layout.predictors, gaps));
        kept.dropped = gaps.missing;
        moments.cohorts.push_back({std::move(gaps.targets), std::move(kept)});
      }
    }
    piece_ += std::move(moments);
  }

  Commit finish_piece() override {
    return [&total = sink_.total_, piece = std::exchange(piece_, {})]() mutable {
      total += std::move(piece);
    };
  }

 private:
  MomentsSink& sink_;
  BlockSummer summer_;
  Screen screen_;
  Moments piece_;
};

MomentsSink::MomentsSink(const Layout& layout, std::size_t degree, Missing missing)
    : layout_(layout), basis_(Basis::of(layout.predictors, degree)), missing_(missing) {}

std::size_t MomentsSink::products_per_row() const {
  return basis_->sum_count + layout_.targets() * (basis_->term_count + 1);
}

std::unique_ptr<Sink::Worker> MomentsSink::worker() { return std::make_unique<Accumulator>(*this); }

Moments MomentsSink::take() {
  return total_.cohorts.empty() ? Moments::none(layout_, basis_) : std::move(total_);
}

Moments accumulate(Source& source, std::size_t degree, Missing missing, const Schedule& schedule) {
  MomentsSink sink(source.layout(), degree, missing);
  drive(source, sink, schedule);
  return sink.take();
}

}  // namespace sigmafit
