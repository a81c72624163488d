#include "moments/moments_sink.hpp"

#include <utility>

#include "moments/gapped_targets.hpp"
#include "moments/stored_sums.hpp"

namespace sigmafit {

void BlockMoments::add(const Block& block, HeldRows* gapped) {
  if (together_.add_if_clean(block)) return;
  std::vector<Gaps> all_gaps = screen_.find_gaps(block, layout_.predictors, missing_);
  if (all_gaps.size() == 1) {
    together_.add_clean(screen_.close_gaps(block, layout_.predictors, all_gaps[0]));
    dropped_together_ += all_gaps[0].missing;
    return;
  }
  if (gapped && all_gaps.size() >= 4) return gapped->append(block, 0, block.rows);
  Moments moments{layout_.types, {}};
  for (Gaps& gaps : all_gaps) {
    pulse();
    apart_.add_clean(screen_.close_gaps(block, layout_.predictors, gaps));
    Sums kept = apart_.take(gaps.targets.size());
    kept.dropped = gaps.missing;
    moments.cohorts.push_back({std::move(gaps.targets), std::move(kept)});
  }
  parted_ += std::move(moments);
}

Moments BlockMoments::take() {
  Moments moments{layout_.types, {}};
  moments.cohorts.push_back({indices(layout_.targets()), together_.take(layout_.targets())});
  moments.cohorts[0].sums.dropped = std::exchange(dropped_together_, 0);
  moments += std::exchange(parted_, {});
  return moments;
}

class MomentsSink::Accumulator : public Sink::Worker {
 public:
  explicit Accumulator(MomentsSink& sink)
      : sink_(sink),
        moments_(sink.layout_, sink.basis_, sink.missing_, sink.precision_, sink.threads_per_block),
        short_cut_(sink.basis_, sink.precision_) {}

  bool consume_stored(Source::Reader& reader) override {
    if (!short_cut_.suits(sink_.layout_.targets())) return false;
    if (const StoredRows* rows = reader.stored_rows(short_cut_.decoded_columns()))
      whole_piece_ = short_cut_.sum(*rows);
    return whole_piece_.has_value();
  }

  void consume(const Block& block) override {
    moments_.add(block, sink_.basis_->sum_count > 128 ? &gapped_ : nullptr);
  }

  Commit finish_piece() override {
    return [&sink = sink_, piece = take(), gapped = std::exchange(gapped_, {})]() mutable {
      sink.total_ += std::move(piece);
      sink.gapped_.append(gapped);
      // Each round merges all the sums, so it waits for rows that are a fair part of their size.
      const std::size_t sums = sink.total_.cohorts.size() * sink.basis_->sum_count * sizeof(DD);
      if (sink.gapped_.bytes() > std::max(std::size_t{64} << 20U, sums / 2)) sink.sum_held_rows();
      if (sink.watch) sink.watch(sink.total_);
    };
  }

 private:
  Moments take() {
    if (!whole_piece_) return moments_.take();
    Moments moments{sink_.layout_.types, {}};
    moments.cohorts.push_back({indices(sink_.layout_.targets()), std::move(*whole_piece_)});
    whole_piece_.reset();
    return moments;
  }

  MomentsSink& sink_;
  BlockMoments moments_;
  StoredSummer short_cut_;
  std::optional<Sums> whole_piece_;
  HeldRows gapped_;
};

MomentsSink::MomentsSink(const Layout& layout, std::size_t degree, Missing missing,
                         const Schedule& schedule, Precision precision)
    : layout_(layout),
      basis_(Basis::of(layout.predictors, degree)),
      missing_(missing),
      precision_(precision),
      schedule_(schedule) {}

void MomentsSink::sum_held_rows() {
  total_ += sum_gapped(std::exchange(gapped_, {}), layout_, basis_, precision_, schedule_.threads);
}

std::size_t MomentsSink::products_per_row() const {
  const std::size_t products = basis_->target_offset(layout_.targets());
  return precision_ == Precision::exact ? products : products / 3;
}

std::unique_ptr<Sink::Worker> MomentsSink::worker() { return std::make_unique<Accumulator>(*this); }

Moments MomentsSink::take() {
  if (gapped_.rows() > 0) {
    const Pacer pacer(schedule_.heartbeat);
    sum_held_rows();
  }
  return total_.cohorts.empty() ? Moments::none(layout_, basis_) : std::move(total_);
}

}  // namespace sigmafit
