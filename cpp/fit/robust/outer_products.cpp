#include "fit/robust/outer_products.hpp"

#include <cmath>
#include <utility>

#include "moments/moments_sink.hpp"

namespace sigmafit {
namespace {

class ExactProducts : public OuterProducts {
 public:
  explicit ExactProducts(const MiddleJob& job)
      : layout_{std::vector<ColumnType>(job.solution.terms), job.solution.terms, false, 0},
        sink_(layout_, 1, Missing::drop, job.schedule) {}

  [[nodiscard]] std::size_t products_per_row() const override { return sink_.products_per_row(); }
  std::unique_ptr<Worker> worker() override { return sink_.worker(); }

  void add_to(Middle::Total& total, DD factor) override {
    const std::size_t terms = layout_.predictors;
    if (total.products.entries.empty()) total.products = Matrix::zeros(terms, terms);
    add_products_about_zero(sink_.take(), factor, indices(terms), total.products);
  }

 private:
  Layout layout_;
  MomentsSink sink_;
};

class TurnedProducts : public OuterProducts {
 public:
  explicit TurnedProducts(const MiddleJob& job) : terms_(job.solution.terms) {
    for (const DD entry : directions_of(job.solution, job.target)) directions_.push_back(entry.hi);
    count_ = directions_.size() / terms_;
    total_.resize(count_ * count_);
  }

  [[nodiscard]] std::size_t products_per_row() const override { return terms_ * terms_ / 4; }
  std::unique_ptr<Worker> worker() override { return std::make_unique<Turner>(*this); }

  void add_to(Middle::Total& total, DD factor) override {
    total.is_along_directions = true;
    if (total.products.entries.empty()) total.products = Matrix::zeros(count_, count_);
    for (std::size_t a = 0; a < count_; ++a) {
      for (std::size_t b = a; b < count_; ++b) {
        DD& entry = total.products.at(a, b);
        total.products.at(b, a) = entry = add_product(entry, total_[a * count_ + b], factor);
      }
    }
  }

 private:
  class Turner : public Worker {
   public:
    explicit Turner(TurnedProducts& sink) : sink_(sink), piece_(sink.total_.size()) {}

    void consume(const Block& block) override {
      const auto& kernels = kernel().scores;
      kernels.add_outer_products({block.rows, block.columns.data(), sink_.terms_,
                                  sink_.directions_.data(), sink_.count_, piece_.data()},
                                 workspace_.reserve(kernels.outer_bytes(sink_.count_)));
    }

    Commit finish_piece() override {
      return
          [&total = sink_.total_, piece = std::exchange(piece_, std::vector<DD>(piece_.size()))] {
            for (std::size_t i = 0; i < total.size(); ++i) total[i] = total[i] + piece[i];
          };
    }

   private:
    TurnedProducts& sink_;
    std::vector<DD> piece_;
    Buffer<std::byte> workspace_;
  };

  std::size_t terms_, count_ = 0;
  std::vector<double> directions_;
  std::vector<DD> total_;
};

}  // namespace

bool suits_rounded_scores(const MiddleJob& job) {
  constexpr std::size_t most_terms = 200;
  const Sums& sums = job.solution.moments->cohorts[cohort_of(job.solution, job.target)].sums;
  const double bound = 0x1p17 / std::sqrt(sums.weight().hi);
  return !job.is_exact && job.solution.terms <= most_terms &&
         std::ranges::all_of(directions_of(job.solution, job.target),
                             [&](DD entry) { return std::abs(entry.hi) < bound; });
}

std::unique_ptr<OuterProducts> outer_products(const MiddleJob& job) {
  if (suits_rounded_scores(job)) return std::make_unique<TurnedProducts>(job);
  return std::make_unique<ExactProducts>(job);
}

}  // namespace sigmafit
