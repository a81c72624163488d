// The kernels that solve one model from its sums.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/sums/entry.hpp"

namespace sigmafit {

/// From so many terms on, standard errors take milliseconds in double-double, so float64 is tried.
constexpr std::size_t many_terms = 200;

/// The rule for aliasing; see docs/accuracy.md. The solve's rounding may leave this share of a
/// squared size, and the noise of short floats counts up to this share of a term's own squares.
constexpr double solve_rounding = 0x1p-90, coarse_noise_cap = 0x1p-12;

/// What rounded sums are good for.
enum class Soundness : std::uint8_t {
  sound,
  close_fit,  ///< the predictors' sums are sound, but a target needs its residuals summed
  unsound,
};

/// Predictors that the earlier ones all but explain, and that are left out of a judgement.
struct Dependents {
  std::uint32_t* predictors;
  std::size_t count, most;
};

/// What is known of one target's fit besides its coefficients. Sums of squares are in units of
/// 2^(2 * exponent) for the target, and of the weights' own unit.
template <class T>
struct Outcome {
  T rank;
  T centred;  ///< 1 if the terms span a constant, so that `total` is taken about the mean
  T total, regression, residual;
  T exponent;
  T out_of_range;  ///< 1 if a parameter overflowed or underflowed
};

/// After un-shifting, term `to` gets `factor` times the coefficient of the later term `from`.
struct Handover {
  std::size_t to, from;
  DD factor;
};

/// Fits every target of `sums` on the terms up to `degree`.
template <class T>
struct SolveJob {
  const Monomials* basis;
  const ColumnType* types;  ///< the predictors, then the sums' targets
  SumsView<const T> sums;
  T rows;
  std::size_t degree;
  bool intercept;
  double ridge;
  bool least_norm;  ///< for one fit: of all solutions the shortest, so that none is aliased
  const Handover* handovers;  ///< in the order of the terms that they come from; not with ridge
  std::size_t handover_count;
  void (*heartbeat)();  ///< called now and then, unless null

  // Results. Per-term arrays include the constant, also where there is no intercept.
  Outcome<T>* outcomes;
  T* params;         ///< per target and term, in the caller's units; NaN if aliased
  Pair<T>* shifted;  ///< the same for the shifted terms and target; 0 if aliased
  T* probe;          ///< per shifted term; see kernels/solve/alias_probe.hpp
  // The rest may be null; the last two need the first. Weights count in their own unit.
  /// Per target and term, the standard error if the scaled target's residual deviation were 1.
  T* errors;
  /// Up to `most_columns` combinations of the shifted terms, which are orthonormal over the rows.
  Pair<T>* orthonormal;
  /// The same for the terms themselves, each in a unit of its own.
  T* orthonormal_unshifted;

  SIGMAFIT_INLINE void beat() const {
    if (heartbeat) heartbeat();
  }
};

/// How many columns can be independent, counting the constant's even without an intercept.
SIGMAFIT_INLINE std::size_t most_columns(std::size_t terms, double rows) {
  return rows + 1 < static_cast<double>(terms) ? static_cast<std::size_t>(rows) + 1 : terms;
}

struct SolveKernels {
  std::size_t (*solve_bytes)(const SolveJob<double>& job);
  void (*solve)(const SolveJob<double>& job, void* workspace);
  /// Judges the job's sums, which must be of degree 1, in the same workspace. Writes the least
  /// eigenvalue that it asks for.
  Soundness (*judge)(const SolveJob<double>& job, Dependents& dependents, double& least_eigenvalue,
                     void* workspace);
  /// Adds to `product` the Gram matrix of a linear model times `coefficients`.
  void (*add_gram_product)(const DD* sums, std::size_t terms, const DD* coefficients, DD* product);
  /// y += factor * x
  void (*add_multiple)(DD* y, const DD* x, DD factor, std::size_t count);
  DD (*dot)(const DD* x, const DD* y, std::size_t count);
  /// The same in float64.
  double (*rounded_dot)(const DD* x, const DD* y, std::size_t count);
};

inline namespace SIGMAFIT_TARGET {
extern const SolveKernels solve_kernels;
}

}  // namespace sigmafit
