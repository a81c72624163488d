#include "accumulate.hpp"

#include <utility>

namespace sigmafit {

Moments BlockMoments::of(const Block& block) {
  Moments moments{layout_.types, {}};
  if (auto sums = summer_.sum_if_clean(block)) {
    moments.cohorts.push_back({indices(layout_.targets()), std::move(*sums)});
    return moments;
  }
  for (Gaps& gaps : screen_.find_gaps(block, layout_.predictors, missing_)) {
    Sums kept = summer_.sum_clean(screen_.close_gaps(block, layout_.predictors, gaps));
    kept.dropped = gaps.missing;
    moments.cohorts.push_back({std::move(gaps.targets), std::move(kept)});
  }
  return moments;
}

class MomentsSink::Accumulator : public Sink::Worker {
 public:
  explicit Accumulator(MomentsSink& sink)
      : sink_(sink), moments_(sink.layout_, sink.basis_, sink.missing_) {}

  void consume(const Block& block) override { piece_ += moments_.of(block); }

  Commit finish_piece() override {
    return [&total = sink_.total_, piece = std::exchange(piece_, {})]() mutable {
      total += std::move(piece);
    };
  }

 private:
  MomentsSink& sink_;
  BlockMoments moments_;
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
