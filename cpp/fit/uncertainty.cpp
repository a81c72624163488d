#include "fit/uncertainty.hpp"

#include <stdexcept>

#include "base/machine.hpp"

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

Uncertainty tabulated(Uncertainty uncertainty, const Solution& solution,
                      std::optional<std::size_t> rows, const Schedule& schedule) {
  if (!solution.design) return uncertainty;
  const std::vector<DD>& combinations = uncertainty.combinations;
  const std::size_t width = solution.terms;
  const std::size_t nonzero = solution.design->design.terms().size() + 1;
  const std::size_t fitted = solution.moments->cohorts[uncertainty.cohort].sums.rows;
  if (combinations.size() < 2 * nonzero * width ||
      2 * nonzero * rows.value_or(fitted) < width * width)
    return uncertainty;
  check_memory("the covariance", 2.0 * sizeof(DD) * static_cast<double>(width * width));
  uncertainty.covariance =
      product_of(transposed(combinations, width), combinations, width, schedule, Symmetry::known);
  return uncertainty;
}

}  // namespace

std::vector<Uncertainty> classical_uncertainties(const Solution& solution,
                                                 std::optional<std::size_t> rows,
                                                 const Schedule& schedule) {
  if (solution.orthonormal.empty()) throw std::invalid_argument("the solution has no covariance");
  std::vector<Uncertainty> uncertainties;
  for (std::size_t c = 0; c < solution.orthonormal.size(); ++c) {
    const std::vector<DD>& directions = solution.orthonormal[c];
    uncertainties.push_back(
        tabulated({c,
                   solution.moments->cohorts[c].targets,
                   solution.design ? merged(directions, solution.design->design) : directions,
                   {}},
                  solution, rows, schedule));
  }
  return uncertainties;
}

Uncertainty mixed_uncertainty(const Solution& solution, std::size_t target,
                              std::span<const double> mixing, std::optional<std::size_t> rows,
                              const Schedule& schedule) {
  const std::vector<DD>& directions = directions_of(solution, target);
  const std::size_t count = directions.size() / solution.terms;
  std::vector<DD> mixed(mixing.size());
  std::ranges::transform(mixing, mixed.begin(), [](double weight) { return widened(weight); });
  // Turned, so that the zeros in the directions of an eliminated factor cost nothing.
  if (const std::size_t height = count == 0 ? 0 : mixing.size() / count; height > 0) {
    mixed = transposed(product_of(transposed(directions, solution.terms), transposed(mixed, count),
                                  height, schedule),
                       height);
  }
  return tabulated(
      {cohort_of(solution, target), {static_cast<std::uint32_t>(target)}, std::move(mixed), {}},
      solution, rows, schedule);
}

}  // namespace sigmafit
