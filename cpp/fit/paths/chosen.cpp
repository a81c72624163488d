#include "fit/paths/chosen.hpp"

#include <cmath>
#include <stdexcept>

#include "fit/assembly.hpp"
#include "fit/paths/candidates.hpp"
#include "fit/validate.hpp"

namespace sigmafit {
namespace {

Assembly unshifted(const TermSums& sums, const Design& design, std::size_t target) {
  return {sums, design, target, std::vector(design.terms().size(), false)};
}

/// The fit of some columns, with room for all.
Solution solve_among(const Moments& moments, const std::vector<std::uint32_t>& columns,
                     bool intercept) {
  const Moments part = moments.select(columns);
  Solution solution =
      solve_sums(part.cohorts[0].sums, part.types, {1, intercept}, {}, Detail::covariance);
  const std::size_t own = std::exchange(solution.terms, moments.basis().term_count);
  const auto widen = [&]<class T>(std::vector<T>& rows, T otherwise = {}) {
    std::vector<T> wide(rows.size() / own * solution.terms, otherwise);
    for (std::size_t i = 0; i < rows.size(); ++i)
      wide[i / own * solution.terms + (i % own == 0 ? 0 : 1 + columns[i % own - 1])] = rows[i];
    rows = std::move(wide);
  };
  widen(solution.params);
  widen(solution.shifted);
  widen(solution.probes);
  widen(solution.errors, std::nan(""));
  widen(solution.orthonormal[0]);
  widen(solution.orthonormal_unshifted[0]);
  return solution;
}

Solution solve_linear(const Moments& moments, bool intercept, const Choice& choice) {
  const Gram gram(moments, intercept);
  const Slopes slopes = gram.slopes_of(choice.slopes);
  std::vector<std::uint32_t> columns = indices(slopes.size());
  std::erase_if(columns, [&](auto j) { return choice.slopes[j] == 0; });
  if (choice.is_refitted) return solve_among(moments, columns, intercept);

  Solution solution = solve_among(moments, {}, intercept);
  solution.shifted = gram.shifted(slopes);
  solution.params = gram.params(slopes);
  std::ranges::copy(choice.slopes, solution.params.begin() + 1);
  std::ranges::fill(solution.errors, std::nan(""));
  const Sums& sums = gram.sums();
  Outcome<double>& outcome = solution.outcomes[0];
  const double error = rms_error(solution.shifted, 1, {&sums, 0}, {&sums, 0});
  const double unit = moments.types.back().is_time() ? 1 / second_mantissa : 1;
  outcome.residual =
      columns.empty() ? outcome.residual : error * unit * error * unit * sums.weight().hi;
  outcome.regression = outcome.total - outcome.residual;
  outcome.rank =
      std::min(outcome.rank + static_cast<double>(columns.size()), static_cast<double>(sums.rows));
  return solution;
}

}  // namespace

Moments columns_of(const TermSums& sums, const Design& design) {
  Moments moments;
  for (std::uint32_t k = 0; k < sums.moments->targets(); ++k) {
    const Assembly assembly = unshifted(sums, design, k);
    if (k == 0) moments.types.assign(assembly.types().begin(), assembly.types().end() - 1);
    moments.types.push_back(assembly.types().back());
    moments.cohorts.push_back({{k}, assembly.linear_sums()});
  }
  return moments;
}

Solution solve_chosen(std::shared_ptr<const TermSums> sums, const Design* design,
                      const Model& model, const Choice& choice) {
  Solution solution = design ? solve_linear(columns_of(*sums, *design), model.intercept, choice)
                             : solve_linear(*sums->moments, model.intercept, choice);
  solution.model = model;
  solution.moments = sums->moments;
  solution.is_final = true;
  if (design) {
    std::vector<std::vector<WorkingTerm>> working{unshifted(*sums, *design, 0).working()};
    solution.design =
        std::make_shared<DesignFit>(DesignFit{std::move(sums), *design, 0, std::move(working)});
  }
  return solution;
}

}  // namespace sigmafit
