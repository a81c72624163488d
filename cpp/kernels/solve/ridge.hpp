// The ridge penalty, as the extra equations sqrt(ridge) * coefficient = 0.
//
// They are rotated into the factor. Added to the Gram matrix instead, a small penalty would drown
// in its rounding, and that of a far-off polynomial would drown the data.
#pragma once

#include "kernels/solve/design.hpp"
#include "kernels/solve/factor.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

template <class T>
class Ridge {
 public:
  using Number = Pair<T>;

  Ridge(Arena& arena, const ShiftedTerms<T>& terms, const SolveJob<T>& job)
      : terms_(terms),
        job_(job),
        width_(terms.count + job.sums.targets),
        equations_(arena.take<Number>(job.ridge > 0 ? terms.count * width_ : 0)),
        scratch_(arena.take<Number>(terms.count)),
        sizes_(arena.take<T>(terms.count)),
        excess_(arena.take<T>(terms.count)) {}

  /// The factor's sides must hold the targets' coordinates.
  void penalize(const Design<T>& design, Factor<T>& factor) {
    const std::size_t count = terms_.count;
    for (std::size_t j = 0; j < width_; ++j) {
      for (std::size_t t = 0; t < count; ++t) scratch_[t] = widened(T{} + (t == j ? 1.0 : 0.0));
      if (j < count) {
        design.lift(scratch_, count, count);
      } else {
        design.lift_fit(scratch_, j - count);
      }
      terms_.unshift(scratch_, sizes_);
      for (std::size_t t = 1; t < count; ++t)
        equation(t)[j] = j < count ? scratch_[t] : -scratch_[t];
      job_.beat();
    }
    has_penalized_ = true;
    excess_[0] = T{};
    for (std::size_t t = 1; t < count; ++t) {
      weigh(t);
      factor.absorb(equation(t), t);
      job_.beat();
    }
    factor.mirror();
  }

  /// The exponent by which a coefficient is too large because its penalty was capped. Under a
  /// penalty that dwarfs the data, a coefficient is inversely proportional to it.
  [[nodiscard]] T overshoot(std::size_t t) const { return has_penalized_ ? 2 * excess_[t] : T{}; }

 private:
  [[nodiscard]] Number* equation(std::size_t t) const { return equations_ + t * width_; }

  void weigh(std::size_t t) {
    const Unit<T> root = root_of_ridge(job_);
    const Unit<T> unit = terms_.unit(t);
    const Number factor = root.factor * unit.factor;

    T largest{};
    for (std::size_t j = t; j < terms_.count; ++j) {
      largest = greater(largest, magnitude(equation(t)[j].hi));
    }
    const T own_exponent = exponent_of(largest);
    const T exponent = own_exponent + root.exponent + unit.exponent;
    excess_[t] = greater(exponent - 300, T{});
    const T scale = power_of_two(clamped(exponent, -900, 300));
    for (std::size_t j = t; j < width_; ++j) {
      equation(t)[j] = scaled(scaled(equation(t)[j], power_of_two(-own_exponent)) * factor, scale);
    }
  }

  const ShiftedTerms<T>& terms_;
  const SolveJob<T>& job_;
  std::size_t width_;
  Number* equations_;
  Number* scratch_;
  T* sizes_;
  T* excess_;
  bool has_penalized_ = false;
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
