#include "fit/solution.hpp"

#include <algorithm>
#include <limits>
#include <numeric>
#include <stdexcept>

#include "base/buffer.hpp"
#include "kernels/dispatch.hpp"

namespace sigmafit {
namespace {

/// Below this many terms a solve is over before anyone could interrupt it.
constexpr std::size_t slow_terms = 100;

/// So many targets are worth a thread.
constexpr std::size_t many_targets = 512;

void size_arrays(Solution& solution, std::size_t targets, std::size_t cohorts, Detail detail) {
  solution.outcomes.resize(targets);
  solution.params.resize(targets * solution.terms);
  solution.shifted.resize(targets * solution.terms);
  solution.probes.resize(cohorts * solution.terms);
  if (detail == Detail::coefficients) return;
  solution.errors.resize(targets * solution.terms);
  if (detail == Detail::errors) return;
  solution.orthonormal.resize(cohorts);
  solution.orthonormal_unshifted.resize(cohorts);
}

/// Without the places for its results.
SolveJob<double> job_for(const Sums& sums, const ColumnType* types, const Model& model) {
  SolveJob<double> job{};
  job.basis = sums.basis.get();
  job.types = types;
  job.sums = sums.view();
  job.rows = static_cast<double>(sums.rows);
  job.degree = model.degree;
  job.intercept = model.intercept;
  job.ridge = model.ridge;
  job.least_norm = model.least_norm;
  job.heartbeat = sums.basis->term_count >= slow_terms ? pulse : nullptr;
  return job;
}

/// Returns whether it has solved them, a target per lane.
bool solve_in_lanes(const SolveJob<double>& job) {
  const std::span targets(job.types + job.basis->predictors, job.sums.targets);
  if (job.least_norm || job.orthonormal || std::ranges::any_of(targets, &ColumnType::is_time))
    return false;
  const std::size_t bytes = kernel().members.target_bytes(job);
  Buffer<std::byte> workspace;
  return bytes > 0 && kernel().members.solve_targets(job, workspace.reserve(bytes));
}

/// Fills `solution` for the targets of one cohort, in its own order.
void solve_cohort(const Sums& sums, const ColumnType* types, Detail detail, Solution& solution,
                  std::span<const Handover> handovers = {}) {
  if (sums.rows == 0) {
    constexpr double nan = std::numeric_limits<double>::quiet_NaN();
    std::ranges::fill(solution.outcomes, Outcome<double>{0, 0, nan, nan, nan, 0, 0});
    std::ranges::fill(solution.params, nan);
    std::ranges::fill(solution.errors, nan);
    std::ranges::fill(solution.shifted, DD{nan, 0});
    return;
  }
  SolveJob<double> job = job_for(sums, types, solution.model);
  job.handovers = handovers.data();
  job.handover_count = handovers.size();
  job.probe = solution.probes.data();
  job.outcomes = solution.outcomes.data();
  job.params = solution.params.data();
  job.shifted = solution.shifted.data();
  if (detail != Detail::coefficients) job.errors = solution.errors.data();
  if (detail == Detail::covariance) {
    const std::size_t size = most_columns(solution.terms, job.rows) * solution.terms;
    solution.orthonormal[0].resize(size);
    solution.orthonormal_unshifted[0].resize(size);
    job.orthonormal = solution.orthonormal[0].data();
    job.orthonormal_unshifted = solution.orthonormal_unshifted[0].data();
  }
  if (solve_in_lanes(job)) return;
  Buffer<std::byte> workspace;
  kernel().solve.solve(job, workspace.reserve(kernel().solve.solve_bytes(job)));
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

/// Some targets of a cohort, which are solved by themselves.
struct Part {
  const Cohort* cohort;
  std::size_t first, count;
};

/// Each part repeats the factorisation, which is as much work as a third of `terms` targets.
std::vector<Part> parts_of(const Moments& moments, std::size_t terms, Detail detail) {
  std::vector<Part> parts;
  for (const Cohort& cohort : moments.cohorts) {
    const std::size_t targets = cohort.targets.size();
    const std::size_t count =
        detail == Detail::covariance
            ? 1
            : std::max<std::size_t>(targets / std::max(4 * terms, many_targets), 1);
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t first = targets * i / count;
      parts.push_back({&cohort, first, targets * (i + 1) / count - first});
    }
  }
  return parts;
}

void solve_part(Part part, Detail detail, Solution& solution) {
  const Moments& all = *solution.moments;
  const auto number = static_cast<std::size_t>(part.cohort - all.cohorts.data());
  const std::size_t predictors = all.basis().predictors;
  const auto targets = std::span(part.cohort->targets).subspan(part.first, part.count);
  std::vector<ColumnType> types(all.types.data(), all.types.data() + predictors);
  for (const auto target : targets) types.push_back(all.types[predictors + target]);
  std::vector<std::uint32_t> places(part.count);
  std::iota(places.begin(), places.end(), static_cast<std::uint32_t>(part.first));
  const Sums& sums = part.cohort->sums;
  const auto chosen = part.count == sums.targets()
                          ? std::nullopt
                          : std::optional(sums.select(sums.basis, indices(predictors), places));

  Solution own = solve_sums(chosen ? *chosen : sums, types, solution.model, {}, detail);
  if (part.first == 0) std::ranges::copy(own.probes, &solution.probes[number * own.terms]);
  for (std::size_t place = 0; place < part.count; ++place)
    copy_target(own, place, solution, targets[place]);
  if (detail != Detail::covariance) return;
  solution.orthonormal[number] = std::move(own.orthonormal[0]);
  solution.orthonormal_unshifted[number] = std::move(own.orthonormal_unshifted[0]);
}

}  // namespace

Solution joined(std::vector<Solution> parts, const Model& model) {
  Solution all;
  all.model = model;
  for (Solution& part : parts) {
    const auto append = [&](auto... member) {
      (std::ranges::move(part.*member, std::back_inserter(all.*member)), ...);
    };
    all.terms = part.params.size();
    append(&Solution::outcomes, &Solution::params, &Solution::shifted, &Solution::probes,
           &Solution::errors, &Solution::orthonormal, &Solution::orthonormal_unshifted);
  }
  if (all.errors.size() != all.params.size()) all.errors.clear();
  return all;
}

std::vector<Verdict> judge_cohorts(const Moments& moments, std::size_t most_dependent,
                                   const Schedule& schedule) {
  std::vector<Verdict> verdicts(moments.cohorts.size());
  const auto make_task = [&] {
    return [&, workspace = std::make_shared<Buffer<std::byte>>()](std::size_t c) {
      const Sums& sums = moments.cohorts[c].sums;
      if (sums.rows == 0) return;
      const SolveJob<double> job = job_for(sums, moments.types.data(), {});
      auto& [soundness, dependent, margin] = verdicts[c];
      dependent.resize(most_dependent);
      Dependents found{dependent.data(), 0, most_dependent};
      soundness = kernel().solve.judge(job, found, margin,
                                       workspace->reserve(kernel().solve.solve_bytes(job)));
      dependent.resize(found.count);
    };
  };
  const bool is_quick = moments.basis().term_count < slow_terms;
  run_tasks(verdicts.size(), make_task, {is_quick ? 1 : schedule.threads, schedule.heartbeat});
  return verdicts;
}

Soundness judge(const Moments& moments, const Schedule& schedule) {
  return std::ranges::max(judge_cohorts(moments, 0, schedule), {}, &Verdict::soundness).soundness;
}

Solution solve_sums(const Sums& sums, std::span<const ColumnType> types, const Model& model,
                    std::span<const Handover> handovers, Detail detail) {
  Solution solution;
  solution.model = model;
  solution.terms = sums.basis->below_degree[model.degree + 1];
  size_arrays(solution, sums.targets(), 1, detail);
  solve_cohort(sums, types.data(), detail, solution, handovers);
  return solution;
}

Solution solve(std::shared_ptr<const Moments> moments, const Model& model, Detail detail,
               const Schedule& schedule) {
  const Moments& all = *moments;
  const Basis& basis = all.basis();
  if (model.degree > basis.degree) throw std::invalid_argument("the sums are of a lower degree");
  if (!all.has_rows()) throw NoRows(all.cohorts[0].sums.dropped);
  Solution solution;
  solution.moments = std::move(moments);
  solution.model = model;
  solution.terms = basis.below_degree[model.degree + 1];
  size_arrays(solution, all.targets(), all.cohorts.size(), detail);
  if (all.cohorts.size() == 1 && all.targets() < many_targets) {
    const Pacer pacer(schedule.heartbeat);
    solve_cohort(all.cohorts[0].sums, all.types.data(), detail, solution);
    return solution;
  }

  const std::vector<Part> parts = parts_of(all, solution.terms, detail);
  // Thousands of small cohorts would keep the threads waiting for their turns.
  const std::size_t tasks = std::min<std::size_t>(parts.size(), 256);
  const auto make_task = [&] {
    return [&](std::size_t task) {
      for (std::size_t i = parts.size() * task / tasks; i < parts.size() * (task + 1) / tasks; ++i)
        solve_part(parts[i], detail, solution);
    };
  };
  const bool is_quick = all.targets() < many_targets && solution.terms < 64;
  run_tasks(tasks, make_task, {is_quick ? 1 : schedule.threads, schedule.heartbeat});
  return solution;
}

}  // namespace sigmafit
