// Solves many targets of the same terms, a target per lane: by refinement where that suits, and
// otherwise by the steps that one fit would take.
#pragma once

#include "kernels/members/lane_rows.hpp"
#include "kernels/solve/solver.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

class TargetSolver {
 public:
  TargetSolver(Arena& arena, const SolveJob<double>& job)
      : job_(job),
        basis_(*job.basis),
        terms_(basis_.below_degree[job.degree + 1]),
        weight_sums_(arena.take<WeightSums<Vec>>(1)),
        // With room for the whole squares that `gather_lanes` writes.
        scalings_(arena.take<ScalingOf<Vec>>(basis_.predictors + 2)),
        values_(arena.take<VecPair>(basis_.target_offset(1) + lanes)),
        in_lanes_{
            .basis = job.basis,
            .types = job.types,
            .sums = {1, weight_sums_, scalings_, values_},
            .rows = splat(job.rows),
            .degree = job.degree,
            .intercept = job.intercept,
            .ridge = job.ridge,
            .least_norm = false,
            .handovers = job.handovers,
            .handover_count = job.handover_count,
            .heartbeat = job.heartbeat,
            .outcomes = arena.take<Outcome<Vec>>(1),
            .params = arena.take<Vec>(terms_),
            .shifted = arena.take<VecPair>(terms_),
            .probe = arena.take<Vec>(terms_),
            .errors = job.errors ? arena.take<Vec>(terms_) : nullptr,
            .orthonormal = nullptr,
            .orthonormal_unshifted = nullptr,
        },
        solver_(arena, in_lanes_),
        shifted_terms_(arena, job),
        refinement_(arena, shifted_terms_, job),
        gram_(arena, can_refine(job) ? terms_ : 0) {}

  static bool suits(const SolveJob<double>& job) { return can_refine(job) || can_eliminate(job); }

  /// Returns false if they must be solved one by one after all.
  bool run(const Arena& rest) {
    const bool refines = can_refine(job_) && factor();
    if (!refines && !can_eliminate(job_)) return false;
    repeat(job_.sums.weight_sums, 1, weight_sums_);
    repeat(job_.sums.scalings, basis_.predictors, scalings_);
    repeat(job_.sums.values, basis_.sum_count, values_);
    if (refines) solver_.assume_full_rank();
    for (std::size_t first = 0; first < job_.sums.targets; first += lanes) {
      const std::size_t count = lesser(lanes, job_.sums.targets - first);
      gather(job_.sums.scalings + basis_.predictors + first, count, 1,
             scalings_ + basis_.predictors);
      gather(job_.sums.values + basis_.target_offset(first), count, basis_.term_count + 1,
             values_ + basis_.sum_count);
      if (refines) {
        VecPair residual{};
        if (!refinement_.fit(values_ + basis_.sum_count, gram_, in_lanes_.shifted, residual))
          return false;
        solver_.report_fit(residual);
      } else {
        first == 0 ? solver_.run(rest) : solver_.fit_again();
      }
      scatter(in_lanes_.outcomes, count, 1, job_.outcomes + first);
      scatter(in_lanes_.params, count, terms_, job_.params + first * terms_);
      scatter(in_lanes_.shifted, count, terms_, job_.shifted + first * terms_);
      if (job_.errors) scatter(in_lanes_.errors, count, terms_, job_.errors + first * terms_);
    }
    scatter(in_lanes_.probe, 1, terms_, job_.probe);
    return true;
  }

 private:
  /// With few targets, refining each by itself is quicker; with more terms, the sums in all lanes
  /// take too much room.
  static bool can_refine(const SolveJob<double>& job) {
    const std::size_t terms = job.basis->term_count;
    return Refinement::suits(job) && job.intercept && !job.errors && terms <= 1024 &&
           job.sums.targets >= 12 && !LeastNorm::suits(job);
  }

  /// Whether the targets repay a factor in every lane, which must stay in the cache.
  static bool can_eliminate(const SolveJob<double>& job) {
    const std::size_t terms = job.basis->term_count;
    return job.sums.targets >= 2 * terms + 8 && terms <= 128 && job.ridge == 0;
  }

  bool factor() {
    shifted_terms_.prepare();
    if (!refinement_.factor(Refinement::least_margin)) return false;
    for (std::size_t v = 0; v < basis_.predictors; ++v) {
      if (refinement_.is_constant(v)) return false;
    }
    gram_.fill(job_.sums.values);
    // Without the margin, one correction is mostly enough.
    return refinement_.factor(0);
  }

  // Each of these moves structs of doubles to or from the same structs of vectors.
  template <class Single>
  // NOLINTNEXTLINE(bugprone-sizeof-expression): a plain double is one word
  static constexpr std::size_t words = sizeof(Single) / sizeof(double);

  template <class Single, class InLanes>
  static void repeat(const Single* from, std::size_t size, InLanes* to) {
    for (std::size_t i = 0; i < size * words<Single>; ++i)
      reinterpret_cast<Vec*>(to)[i] = splat(reinterpret_cast<const double*>(from)[i]);
  }

  template <class Single, class InLanes>
  static void gather(const Single* from, std::size_t count, std::size_t size, InLanes* to) {
    const double* records[lanes];
    for (std::size_t lane = 0; lane < count; ++lane)
      records[lane] = reinterpret_cast<const double*>(from + lane * size);
    load_records(reinterpret_cast<Vec*>(to), records, count, size * words<Single>);
  }

  template <class Single, class InLanes>
  static void scatter(const InLanes* from, std::size_t count, std::size_t size, Single* to) {
    for (std::size_t lane = 0; lane < count; ++lane) {
      auto* const record = reinterpret_cast<double*>(to + lane * size);
      for (std::size_t i = 0; i < size * words<Single>; ++i)
        record[i] = reinterpret_cast<const double*>(from)[i * lanes + lane];
    }
  }

  const SolveJob<double>& job_;
  const Monomials& basis_;
  std::size_t terms_;
  WeightSums<Vec>* weight_sums_;
  ScalingOf<Vec>* scalings_;
  VecPair* values_;
  SolveJob<Vec> in_lanes_;
  Solver<Vec> solver_;
  ShiftedTerms<double> shifted_terms_;
  Refinement refinement_;
  BandedGram gram_;
};

inline std::size_t target_bytes(const SolveJob<double>& job) {
  if (!TargetSolver::suits(job)) return 0;
  Arena arena(nullptr);
  const TargetSolver measured(arena, job);
  return arena.used();
}

inline bool solve_targets(const SolveJob<double>& job, void* workspace) {
  Arena arena(workspace);
  return TargetSolver(arena, job).run(arena);
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
