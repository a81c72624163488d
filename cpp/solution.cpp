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

/// Fills `solution` for the targets of one cohort, in its own order.
void solve_cohort(const Sums& sums, const ColumnType* types, Detail detail,
                  const Heartbeat& heartbeat, Solution& solution) {
  const bool with_covariance = detail == Detail::covariance;
  if (with_covariance) {
    solution.orthonormal.emplace_back(solution.terms * solution.terms);
    solution.orthonormal_unshifted.emplace_back(solution.terms * solution.terms);
  }
  const auto beat = [](const void* context) { (*static_cast<const Heartbeat*>(context))(); };
  const bool with_errors = !solution.errors.empty();
  const SolveJob<double> job{
      .basis = sums.basis.get(),
      .types = types,
      .sums = sums.view(),
      .rows = static_cast<double>(sums.rows),
      .degree = solution.model.degree,
      .intercept = solution.model.intercept,
      .ridge = solution.model.ridge,
      .heartbeat = heartbeat && solution.terms >= slow_terms ? +beat : nullptr,
      .context = &heartbeat,
      .outcomes = solution.outcomes.data(),
      .params = solution.params.data(),
      .shifted = solution.shifted.data(),
      .errors = with_errors ? solution.errors.data() : nullptr,
      .orthonormal = with_covariance ? solution.orthonormal.back().data() : nullptr,
      .orthonormal_unshifted =
          with_covariance ? solution.orthonormal_unshifted.back().data() : nullptr,
  };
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
