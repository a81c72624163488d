// Decides whether sums of rounded products keep the promise of 10 digits.
//
// They err by about 1e-16 of their factors' norms. If the correlation matrix of the predictors and
// a target has no eigenvalue below 2^-12, that is about 1e-12 of the squared norm of any
// combination of them. A bound of that kind also holds for subsets, for sums of parts that each
// meet it, and with ridge.
#pragma once

#include "kernels/solve/refinement.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

inline Soundness judge(const SolveJob<double>& job, Dependents& dependents,
                       double& least_eigenvalue, void* workspace) {
  Arena arena(workspace);
  ShiftedTerms<double> terms(arena, job);
  Refinement refinement(arena, terms, job);
  terms.prepare();
  const auto centred_squares = [&](std::size_t k) {
    const DD* const cross = job.sums.values + job.basis->target_offset(k);
    return cross[terms.count].hi - cross[0].hi * (cross[0].hi / terms.weight());
  };

  // In a fit without an intercept, a target's distance from 0 magnifies the errors.
  double deviations = 0;
  for (std::size_t k = 0; k < job.sums.targets; ++k) {
    const double offset = magnitude(locate_zero(job.sums.scalings[job.basis->predictors + k]).hi);
    if (offset > 0)
      deviations = greater(deviations,
                           offset * square_root(terms.weight() / greater(centred_squares(k), 0.0)));
  }
  least_eigenvalue = 0x1p-12 * greater(deviations / 8, 1.0);
  if (!refinement.factor(least_eigenvalue, &dependents)) return Soundness::unsound;

  for (std::size_t first = 0; first < job.sums.targets; first += lanes) {
    const auto target_of = [&](std::size_t lane) {
      return lesser(first + lane, job.sums.targets - 1);
    };
    const Vec squares =
        from_lanes([&](std::size_t lane) { return centred_squares(target_of(lane)); });
    if (any(refinement.explained(target_of) > (1 - least_eigenvalue) * squares))
      return Soundness::close_fit;
  }
  return Soundness::sound;
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
