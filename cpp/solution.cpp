#include "solution.hpp"

#include <algorithm>
#include <stdexcept>

#include "buffer.hpp"
#include "kernels/dispatch.hpp"

namespace sigmafit {
namespace {

/// Below this many terms a solve is over before anyone could interrupt it.
constexpr std::size_t slow_terms = 500;

void size_arrays(Solution& solution, std::size_t targets, Detail detail) {
  solution.outcomes.resize(targets);
  solution.params.resize(targets * solution.terms);
  solution.shifted.resize(targets * solution.terms);
  if (detail == Detail::coefficients) return;
  solution.errors.resize(targets * solution.terms);
}

/// Without the places for its results. The heartbeat must outlive it.
SolveJob<double> job_for(const Sums& sums, const ColumnType* types, const Model& model,
                         const Heartbeat& heartbeat) {
  const auto beat = [](const void* context) { (*static_cast<const Heartbeat*>(context))(); };
  SolveJob<double> job{};
  job.basis = sums.basis.get();
  job.types = types;
  job.sums = sums.view();
  job.rows = static_cast<double>(sums.rows);
  job.degree = model.degree;
  job.intercept = model.intercept;
  job.ridge = model.ridge;
  job.heartbeat = heartbeat && sums.basis->term_count >= slow_terms ? +beat : nullptr;
  job.context = &heartbeat;
  return job;
}

/// Fills `solution` for the targets of one cohort, in its own order.
void solve_cohort(const Sums& sums, const ColumnType* types, Detail detail,
                  const Heartbeat& heartbeat, Solution& solution) {
  SolveJob<double> job = job_for(sums, types, solution.model, heartbeat);
  job.outcomes = solution.outcomes.data();
  job.params = solution.params.data();
  job.shifted = solution.shifted.data();
  if (detail != Detail::coefficients) job.errors = solution.errors.data();
  if (detail == Detail::covariance) {
    const std::size_t size = solution.terms * solution.terms;
    job.orthonormal = solution.orthonormal.emplace_back(size).data();
    job.orthonormal_unshifted = solution.orthonormal_unshifted.emplace_back(size).data();
  }
  Buffer<std::byte> workspace;
  kernel().solve(job, workspace.reserve(kernel().solve_bytes(job)));
}

void copy_target(const Solution& from, std::size_t place, Solution& to, std::size_t target) {
  const auto copy_row = [&](auto member, std::size_t width) {
    if ((from.*member).empty()) return;
    std::copy_n(&(from.*member)[place * width], width, &(to.*member)[target * width]);
  };
  copy_row(&Solution::outcomes, 1);
  copy_row(&Solution::params, from.terms);
  copy_row(&Solution::shifted, from.terms);
  copy_row(&Solution::errors, from.terms);
}

}  // namespace

Verdict judge(const Moments& moments, const Heartbeat& heartbeat) {
  Verdict worst = Verdict::sound;
  Buffer<std::byte> workspace;
  for (const Cohort& cohort : moments.cohorts) {
    if (cohort.sums.rows == 0) continue;
    const SolveJob<double> job = job_for(cohort.sums, moments.types.data(), {}, heartbeat);
    worst = std::max(worst, kernel().judge(job, workspace.reserve(kernel().solve_bytes(job))));
  }
  return worst;
}

Solution solve(std::shared_ptr<const Moments> moments, const Model& model, Detail detail,
               const Heartbeat& heartbeat) {
  const Moments& all = *moments;
  const Basis& basis = all.basis();
  if (model.degree > basis.degree) throw std::invalid_argument("the sums are of a lower degree");
  all.for_each_target([](std::size_t target, const Sums& sums, std::size_t) {
    if (sums.rows == 0) throw NoRows(target, sums.dropped);
  });
  Solution solution;
  solution.moments = std::move(moments);
  solution.model = model;
  solution.terms = basis.below_degree[model.degree + 1];
  size_arrays(solution, all.targets(), detail);
  if (all.cohorts.size() == 1) {
    solve_cohort(all.cohorts[0].sums, all.types.data(), detail, heartbeat, solution);
    return solution;
  }

  Solution part;
  part.model = model;
  part.terms = solution.terms;
  std::vector<ColumnType> types = all.types;
  for (const auto& [targets, sums] : all.cohorts) {
    for (std::size_t place = 0; place < targets.size(); ++place) {
      types[basis.predictors + place] = all.types[basis.predictors + targets[place]];
    }
    size_arrays(part, targets.size(), detail);
    solve_cohort(sums, types.data(), detail, heartbeat, part);
    for (std::size_t place = 0; place < targets.size(); ++place) {
      copy_target(part, place, solution, targets[place]);
    }
  }
  solution.orthonormal = std::move(part.orthonormal);
  solution.orthonormal_unshifted = std::move(part.orthonormal_unshifted);
  return solution;
}

}  // namespace sigmafit
