#include "fit/directions.hpp"

#include <stdexcept>

#include "fit/assembly.hpp"
#include "kernels/scaling.hpp"

namespace sigmafit {

std::size_t cohort_of(const Solution& solution, std::size_t target) {
  const auto& cohorts = solution.moments->cohorts;
  for (std::size_t c = 0; c < cohorts.size(); ++c) {
    if (std::ranges::binary_search(cohorts[c].targets, target)) return c;
  }
  throw std::invalid_argument("no such target");
}

const std::vector<DD>& directions_of(const Solution& solution, std::size_t target) {
  if (solution.orthonormal.empty()) throw std::invalid_argument("the solution has no covariance");
  return solution.orthonormal[cohort_of(solution, target)];
}

std::shared_ptr<const DesignFit> as_design(const Solution& solution) {
  if (solution.design) return solution.design;
  const Moments& moments = *solution.moments;
  std::vector<DesignTerm> terms;
  for (std::size_t t = 1; t < solution.terms; ++t) {
    const auto [parent, v] = moments.basis().terms[t];
    terms.push_back({product_of(parent == 0 ? Monomial{} : terms[parent - 1].variables, {v}), {}});
  }
  std::vector<std::vector<WorkingTerm>> working(moments.targets());
  moments.for_each_target([&](std::size_t target, const Sums& sums, std::size_t) {
    for (const DesignTerm& term : terms) {
      auto& shifts = working[target].emplace_back().shifts;
      for (const auto v : term.variables)
        shifts.push_back(
            {sums.scalings[v].origin, power_of_two(-sums.scalings[v].exponent), false});
    }
  });
  return std::make_shared<DesignFit>(
      DesignFit{std::make_shared<TermSums>(TermSums{solution.moments, {}, {}}),
                Design(std::move(terms), {}, solution.model.intercept), 0, std::move(working)});
}

Matrix along_directions(const Solution& solution, std::size_t target, const Matrix& matrix,
                        const Schedule& schedule) {
  const std::vector<DD>& directions = directions_of(solution, target);
  const std::size_t terms = solution.terms;
  const std::size_t count = directions.size() / terms;
  if (count == 0) return {};
  const auto zeros_in = [](const auto& all) { return std::ranges::count(all, 0.0, &DD::hi); };
  const std::vector<DD> half =
      zeros_in(matrix.entries) > zeros_in(directions)
          ? product_of(matrix.entries, transposed(directions, terms), count, schedule)
          : transposed(product_of(directions, matrix.entries, terms, schedule), terms);
  return {count, product_of(directions, half, count, schedule, Symmetry::known)};
}

Coordinates coordinates_of(const Solution& solution, std::size_t target) {
  const std::vector<DD>& directions = directions_of(solution, target);
  if (directions.empty()) return {};
  const std::size_t terms = solution.terms;
  const auto fit = as_design(solution);
  const Assembly assembly(*fit->sums, fit->design, target, fit->working[target]);
  std::vector<DD> with_target(terms + 1);
  std::vector<DD> with_constant(terms + 1);
  assembly.for_each_margin([&](std::size_t a, std::size_t b, DD part) {
    if (b == terms) with_target[a] = with_target[a] + part;
    if (a == 0) with_constant[b] = with_constant[b] + part;
  });
  const Scaling& scaling = assembly.moments().scalings.back();
  const double unit =
      power_of_two(scaling.exponent - solution.outcomes[target].exponent) /
      solution.moments->types[solution.moments->basis().predictors + target].ticks();
  Coordinates result{{}, {}, -locate_zero(scaling).hi * unit};
  for (std::size_t first = 0; first < directions.size(); first += terms) {
    const auto dot = kernel().solve.dot;
    result.of_target.push_back(dot(&directions[first], with_target.data(), terms).hi * unit);
    result.of_constant.push_back(dot(&directions[first], with_constant.data(), terms).hi);
  }
  return result;
}

}  // namespace sigmafit
