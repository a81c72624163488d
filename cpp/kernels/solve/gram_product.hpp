// The sums of a linear model as a matrix, times coefficients: those of one target, or of a target
// per lane.
#pragma once

#include "kernels/arena.hpp"
#include "kernels/monomials.hpp"
#include "kernels/rows.hpp"
#include "kernels/sums/biased_sum.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

inline void add_gram_product(const DD* sums, std::size_t terms, const DD* coefficients,
                             DD* product) {
  for (std::size_t t = 0; t < terms; ++t) {
    const DD* const row = sums + linear_place(terms, t, t);
    add_multiple(product + t + 1, row + 1, coefficients[t], terms - t - 1);
    product[t] = product[t] + dot(row, coefficients + t, terms - t);
  }
}

/// Both triangles, in bands of a few rows, each of them column by column.
class BandedGram {
 public:
  BandedGram(Arena& arena, std::size_t terms)
      : terms_(terms),
        entries_(arena.take<DD>((terms + band) * terms)),
        norms_(arena.take<double>(terms)) {}

  void fill(const DD* sums) {
    DD* entry = entries_;
    for (std::size_t top = 0; top < terms_; top += band) {
      for (std::size_t j = 0; j < terms_; ++j) {
        for (std::size_t r = 0; r < band; ++r)
          *entry++ = sums[linear_place(terms_, lesser(row(top, r), j), greater(row(top, r), j))];
      }
    }
    for (std::size_t t = 0; t < terms_; ++t)
      norms_[t] = square_root(greater(sums[linear_place(terms_, t, t)].hi, 0.0));
  }

  /// Only exact steps are fused, so that all kernels agree.
  void add_product(const VecPair* coefficients, VecPair* product) const {
    // No entry exceeds the product of its terms' norms, which bounds each row's sum.
    Vec size{};
    for (std::size_t t = 0; t < terms_; ++t) size += magnitude(coefficients[t].hi) * norms_[t];
    const DD* entry = entries_;
    for (std::size_t top = 0; top < terms_; top += band) {
      const auto bias = [&](std::size_t r) { return 4 * norms_[row(top, r)] * size; };
      BiasedSum sums[band];
      for (std::size_t r = 0; r < band; ++r) sums[r].start(bias(r));
      for (std::size_t j = 0; j < terms_;) {
        for (const std::size_t end = lesser(j + strip_steps, terms_); j < end; ++j) {
#pragma GCC unroll 4
          for (BiasedSum& sum : sums)
            sum.add<LowWords::left>(loose_product(splat(*entry++), coefficients[j]));
        }
        for (BiasedSum& sum : sums) sum.absorb_errors();
      }
#pragma GCC unroll 4
      for (std::size_t r = 0; r < band; ++r) {
        if (top + r < terms_) sums[r].finish(bias(r), product[top + r]);
      }
    }
  }

 private:
  static constexpr std::size_t band = 4;

  /// The last band repeats the last row.
  [[nodiscard]] std::size_t row(std::size_t top, std::size_t r) const {
    return lesser(top + r, terms_ - 1);
  }

  std::size_t terms_;
  DD* entries_;
  double* norms_;
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
