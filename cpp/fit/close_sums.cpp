// The second pass of close_fit.hpp.
#include <algorithm>
#include <utility>

#include "base/buffer.hpp"
#include "fit/close_fit.hpp"
#include "kernels/dispatch.hpp"
#include "moments/expansion.hpp"

namespace sigmafit {
namespace {

/// For each cohort and residual, its products with all columns, in the scalings of the sums. The
/// columns that have residuals are replaced by them.
class ResidualSink : public Sink {
 public:
  ResidualSink(const Moments& moments, const std::vector<CloseFits>& fits)
      : moments_(moments), fits_(fits), starts_{0} {
    for (std::size_t c = 0; c < fits.size(); ++c)
      starts_.push_back(starts_.back() + fits[c].columns.size() * width_of(c));
    totals_.resize(starts_.back());
    for (std::uint32_t j = 0; j < moments.types.size(); ++j) linear_terms_.push_back({0, j});
  }

  [[nodiscard]] std::size_t products_per_row() const override { return 4 * totals_.size(); }
  std::unique_ptr<Worker> worker() override { return std::make_unique<ResidualSummer>(*this); }

  [[nodiscard]] const DD* products_of(std::size_t cohort) const {
    return totals_.data() + starts_[cohort];
  }

 private:
  class ResidualSummer : public Worker {
   public:
    explicit ResidualSummer(ResidualSink& sink) : sink_(sink), piece_(sink.totals_.size()) {}

    void consume(const Block& block) override {
      Upcoming upcoming = block.upcoming;
      for (std::size_t c = 0; c < sink_.fits_.size(); ++c) {
        const CloseFits& fits = sink_.fits_[c];
        if (fits.columns.empty()) continue;
        const auto& [targets, sums] = sink_.moments_.cohorts[c];
        const std::size_t predictors = sums.basis->predictors;
        columns_.assign(block.columns.data(), block.columns.data() + predictors);
        for (const auto target : targets) columns_.push_back(block.columns[predictors + target]);
        shifts_.resize(columns_.size());
        std::ranges::transform(sums.scalings, columns_, shifts_.begin(), shift_into);
        const ResidualJob job{
            .expansion = {block.rows, columns_.data(), shifts_.data(), sink_.linear_terms_.data(),
                          sink_.width_of(c)},
            .columns = fits.columns.data(),
            .count = fits.columns.size(),
            .coefficients = fits.coefficients.data(),
            .model_terms = predictors + 1,
            .weights = block.weights,
            .weight_scale = power_of_two(-sums.weight_sums.weight_exponent),
            .upcoming = std::exchange(upcoming, {}),
            .sums = &piece_[sink_.starts_[c]],
        };
        kernel().sums.sum_residuals(job, workspace_.reserve(kernel().sums.residual_bytes(job)));
      }
    }

    Commit finish_piece() override {
      return
          [&totals = sink_.totals_, piece = std::exchange(piece_, std::vector<DD>(piece_.size()))] {
            for (std::size_t i = 0; i < totals.size(); ++i) totals[i] = totals[i] + piece[i];
          };
    }

   private:
    ResidualSink& sink_;
    std::vector<DD> piece_;
    std::vector<Column> columns_;
    std::vector<Shift> shifts_;
    Buffer<std::byte> workspace_;
  };

  [[nodiscard]] std::size_t width_of(std::size_t cohort) const {
    return moments_.cohorts[cohort].sums.scalings.size() + 1;
  }

  const Moments& moments_;
  const std::vector<CloseFits>& fits_;
  std::vector<std::size_t> starts_;
  std::vector<Term> linear_terms_{Term{}};
  std::vector<DD> totals_;
};

/// Returns whether no column has more left than it may.
bool rebuild(const CloseFits& fits, const DD* products, Sums& sums) {
  const std::size_t terms = sums.basis->term_count;
  const std::size_t width = terms + sums.targets();
  const SolveKernels& run = kernel().solve;
  const auto sum_of = [&](std::size_t a, std::size_t b) -> DD& {
    return sums.values[place_of_product(*sums.basis, std::min(a, b), std::max(a, b))];
  };
  std::vector<DD> cross(terms);
  for (std::size_t k = 0; k < fits.columns.size(); ++k) {
    const std::size_t column = fits.columns[k];
    const DD* const own = &fits.coefficients[k * terms];
    if (!(products[k * width + column].hi <= fits.most_left[k])) return false;
    std::copy_n(products + k * width, terms, cross.begin());
    run.add_gram_product(sums.values.data(), terms, own, cross.data());
    for (std::size_t t = 0; t < terms; ++t) {
      if (!std::ranges::binary_search(fits.columns, t)) sum_of(t, column) = cross[t];
    }
    for (std::size_t j = 0; j <= k; ++j) {
      if (j < k && fits.columns[j] >= terms) continue;  // two targets have no sum
      const DD* const theirs = products + j * width;
      sum_of(fits.columns[j], column) = theirs[column] + run.dot(own, theirs, terms) +
                                        run.dot(&fits.coefficients[j * terms], cross.data(), terms);
    }
  }
  return true;
}

}  // namespace

bool resum_close_fits(const std::vector<CloseFits>& fits, Source& source, const Schedule& schedule,
                      Moments& moments) {
  if (std::ranges::all_of(fits, [](const CloseFits& own) { return own.columns.empty(); }))
    return true;
  ResidualSink sink(moments, fits);
  source.rewind();
  drive(source, sink, schedule);
  for (std::size_t c = 0; c < fits.size(); ++c) {
    if (!rebuild(fits[c], sink.products_of(c), moments.cohorts[c].sums)) return false;
  }
  return true;
}

}  // namespace sigmafit
