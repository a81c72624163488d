// The layouts of a member's sums and of its result. T is a double, or a vector of members.
#pragma once

#include "kernels/members/entry.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// The sums of one target. All zeros stand for no rows.
template <class Number>
struct SumsRecord {
  using T = std::remove_const_t<Number>;
  using View = SumsView<Number>;
  static constexpr std::size_t scaling_size = sizeof(Scaling) / sizeof(double);
  static constexpr std::size_t scalings_at = 2 + sizeof(WeightSums<double>) / sizeof(double);

  SIGMAFIT_INLINE static std::size_t values_at(const Monomials& basis) {
    return scalings_at + scaling_size * (basis.predictors + 1);
  }
  SIGMAFIT_INLINE static std::size_t size(const Monomials& basis) {
    return values_at(basis) + 2 * basis.target_offset(1);
  }

  [[nodiscard]] SIGMAFIT_INLINE Number& rows() const { return data[0]; }
  [[nodiscard]] SIGMAFIT_INLINE Number& dropped() const { return data[1]; }
  [[nodiscard]] SIGMAFIT_INLINE View view(const Monomials& basis) const {
    return {1, reinterpret_cast<typename View::template Pointer<WeightSums<T>>>(data + 2),
            reinterpret_cast<typename View::template Pointer<ScalingOf<T>>>(data + scalings_at),
            reinterpret_cast<typename View::template Pointer<Pair<T>>>(data + values_at(basis))};
  }

  Number* data;
};

/// Where the parts of a result are.
struct ResultLayout {
  static constexpr std::size_t rows = 0, dropped = 1, weight = 2, weight_exponent = 3,
                               log_weights = 4;
  static constexpr std::size_t outcome = 5;
  static constexpr std::size_t params = outcome + sizeof(Outcome<double>) / sizeof(double);
  /// A column's origin, in two words, and its exponent.
  static constexpr std::size_t scaling_size = 3;

  SIGMAFIT_INLINE explicit ResultLayout(const MemberModel& model)
      : terms(model.basis->below_degree[model.degree + 1]),
        errors(params + terms),
        shifted(errors + terms),
        probe(shifted + 2 * terms),
        scalings(probe + terms),
        size(scalings + scaling_size * (model.basis->predictors + 1)) {}

  /// Fills in what precedes the outcome.
  template <class T>
  SIGMAFIT_INLINE static void count(T* result, SumsView<const T> sums, T used, T left_out) {
    result[rows] = used;
    result[dropped] = left_out;
    result[weight] = sums.values[0].hi;
    result[weight_exponent] = sums.weight_sums->weight_exponent;
    result[log_weights] = sums.weight_sums->log_weights;
  }

  /// Fills in what does not come from the solver. `target` is its place among those of the sums.
  template <class T>
  SIGMAFIT_INLINE void describe(T* result, const Monomials& basis, SumsView<const T> sums,
                                std::size_t target, T used, T left_out) const {
    count(result, sums, used, left_out);
    for (std::size_t j = 0; j <= basis.predictors; ++j) {
      const ScalingOf<T>& scaling = sums.scalings[j < basis.predictors ? j : j + target];
      T* to = result + scalings + scaling_size * j;
      to[0] = scaling.origin.hi;
      to[1] = scaling.origin.lo;
      to[2] = scaling.exponent;
    }
  }

  /// Where `condition` holds, leaves the counts and a rank of 0, and makes the rest NaN.
  template <class T>
  SIGMAFIT_INLINE void undefine(T* result, Mask<T> condition) const {
    if (!any(condition)) return;
    for (std::size_t i = outcome; i < scalings; ++i)
      result[i] = condition ? T{} + __builtin_nan("") : result[i];
    auto& found = *reinterpret_cast<Outcome<T>*>(result + outcome);
    found.rank = condition ? T{} : found.rank;
    found.exponent = condition ? T{} : found.exponent;
    found.out_of_range = condition ? T{} : found.out_of_range;
  }

  std::size_t terms, errors, shifted, probe, scalings, size;
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
