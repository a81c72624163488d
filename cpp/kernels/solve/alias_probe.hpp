// Tells the rows at which a fit with aliased terms can estimate the mean.
//
// Each aliased term, less what the other terms explain of it, is 0 in the fitted rows, and must be
// 0 in a new one too. Testing each would take terms^2 a row. So the probe is one mixture of them,
// with irregular weights that no real row cancels, in units of the rounding that it may carry.
#pragma once

#include "kernels/solve/elimination.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

template <class T>
class AliasProbe {
 public:
  using Number = Pair<T>;

  AliasProbe(Arena& arena, const ShiftedTerms<T>& terms)
      : terms_(terms),
        mixture_(arena.take<Number>(terms.count)),
        carrier_(arena.take<Number>(terms.count)),
        noise_(arena.take<T>(terms.count)) {}

  /// Writes a coefficient per shifted term. All are 0 if no term is aliased.
  void write(Elimination<T>& elimination, T* probe) {
    Mask<T> has_aliased{};
    for (std::size_t t = 0; t < terms_.count; ++t) {
      has_aliased = has_aliased || elimination.facts[t].aliased;
      probe[t] = T{};
    }
    if (!any(has_aliased)) return;

    find_noise();
    for (std::size_t t = 0; t < terms_.count; ++t) {
      mixture_[t] = widened(elimination.facts[t].aliased ? weight(t) / noise_[t] : T{});
      carrier_[t] = Number{};
    }
    const Design<T>& design = elimination.design;
    design.lift(carrier_, design.size(), terms_.count, -design.carrier_share(mixture_));
    add_each(mixture_, carrier_, terms_.count);
    elimination.subtract_explained(mixture_);

    T noise{};
    for (std::size_t t = 0; t < terms_.count; ++t) noise += magnitude(mixture_[t].hi) * noise_[t];
    for (std::size_t t = 0; t < terms_.count; ++t)
      probe[t] = has_aliased ? mixture_[t].hi / noise : T{};
  }

 private:
  /// Between 1 and 2, and without any simple relation among them.
  static double weight(std::size_t t) {
    std::uint64_t bits = (t + 1) * 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 29U) * bits;
    return from_bits(to_bits(1.0) | bits >> 12U);
  }

  /// How far rounding may move each shifted term in a typical row.
  void find_noise() {
    const T per_row = 1 / square_root(terms_.weight());
    noise_[0] = T{} + probe_precision;
    for (std::size_t t = 1; t < terms_.count; ++t) {
      const auto [parent, v] = terms_.basis.terms[t];
      const T own = probe_precision * terms_.norm(t) * per_row + 0x1p-200;
      noise_[t] =
          parent == 0
              ? own + 4 * square_root(greater(terms_.jitter(v), T{}))
              : own + (noise_[parent] * terms_.norm(1 + v) + noise_[1 + v] * terms_.norm(parent)) *
                          per_row;
    }
  }

  const ShiftedTerms<T>& terms_;
  Number* mixture_;
  Number* carrier_;
  T* noise_;
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
