#include "fit/directions.hpp"

#include <stdexcept>

#include "base/machine.hpp"
#include "fit/assembly.hpp"
#include "kernels/scaling.hpp"

namespace sigmafit {
namespace {

bool is_nonzero(DD x) { return x.hi != 0; }

/// A row is in one cell of a term. So directions that each lie in another cell can be added up.
std::vector<DD> merged(const std::vector<DD>& directions, const Design& design) {
  const std::size_t terms = design.columns();
  std::vector<DD> result;
  std::map<std::size_t, std::size_t> starts;  // of each term's sum in the result
  for (std::size_t first = 0; first < directions.size(); first += terms) {
    const auto direction = std::span(directions).subspan(first, terms);
    const auto count = std::ranges::count_if(direction, is_nonzero);
    const std::size_t column = std::ranges::find_if(direction, is_nonzero) - direction.begin();
    if (count == 1 && column > 0) {
      std::size_t term = 0;
      while (column >= design.first_column(term + 1)) ++term;
      const auto [start, is_new] = starts.try_emplace(term, result.size());
      if (is_new) result.resize(result.size() + terms);
      if (!is_nonzero(result[start->second + column])) {
        result[start->second + column] = direction[column];
        continue;
      }
    }
    if (count > 0) result.insert(result.end(), direction.begin(), direction.end());
  }
  return result;
}

}  // namespace

Matrix Matrix::zeros(std::size_t height, std::size_t width) {
  check_memory("the covariance", 5.0 * sizeof(DD) * static_cast<double>(height * width));
  return {width, std::vector<DD>(height * width)};
}

std::vector<DD> product_of(std::span<const DD> left, std::span<const DD> right,
                           std::size_t right_width, const Schedule& schedule) {
  constexpr std::size_t batch = 8;
  const std::size_t inner = right.size() / right_width;
  const std::size_t height = inner == 0 ? 0 : left.size() / inner;
  std::vector<DD> product(height * right_width);
  const auto task = [&](std::size_t number) {
    for (std::size_t k = 0; k < inner; ++k) {
      for (std::size_t i = number * batch; i < std::min(height, (number + 1) * batch); ++i) {
        if (!is_nonzero(left[i * inner + k])) continue;
        kernel().solve.add_multiple(&product[i * right_width], &right[k * right_width],
                                    left[i * inner + k], right_width);
      }
    }
  };
  const bool is_quick = left.size() * right_width < thread_products;
  run_tasks((height + batch - 1) / batch, [&] { return task; },
            {is_quick ? 1 : schedule.threads, schedule.heartbeat});
  return product;
}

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

std::vector<DD> along_directions(const Solution& solution, std::size_t target, const Matrix& matrix,
                                 const Schedule& schedule) {
  const std::vector<DD>& directions = directions_of(solution, target);
  const std::size_t terms = solution.terms;
  const std::size_t count = directions.size() / terms;
  if (count == 0) return {};
  std::vector<DD> half = product_of(directions, matrix.entries, terms, schedule);
  std::vector<DD> turned(half.size());
  for (std::size_t i = 0; i < half.size(); ++i) turned[i % terms * count + i / terms] = half[i];
  half = {};
  return product_of(directions, turned, count, schedule);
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

std::vector<Uncertainty> classical_uncertainties(const Solution& solution) {
  if (solution.orthonormal.empty()) throw std::invalid_argument("the solution has no covariance");
  std::vector<Uncertainty> uncertainties;
  for (std::size_t c = 0; c < solution.orthonormal.size(); ++c) {
    const std::vector<DD>& directions = solution.orthonormal[c];
    uncertainties.push_back(
        {c, solution.moments->cohorts[c].targets,
         solution.design ? merged(directions, solution.design->design) : directions});
  }
  return uncertainties;
}

Uncertainty mixed_uncertainty(const Solution& solution, std::size_t target,
                              std::span<const double> mixing, const Schedule& schedule) {
  std::vector<DD> wide(mixing.size());
  std::ranges::transform(mixing, wide.begin(), [](double weight) { return widened(weight); });
  return {cohort_of(solution, target),
          {static_cast<std::uint32_t>(target)},
          product_of(wide, directions_of(solution, target), solution.terms, schedule)};
}

}  // namespace sigmafit
