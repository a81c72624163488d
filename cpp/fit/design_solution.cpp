#include "fit/design_solution.hpp"

#include <cmath>
#include <stdexcept>

#include "fit/assembly.hpp"
#include "fit/elimination.hpp"

namespace sigmafit {
namespace {

/// An aliased divisor cannot take a share of a coefficient, so that term must keep its own zero.
bool unshift_orphans(const Assembly& assembly, const Design& design, const Solution& solution,
                     std::vector<bool>& may_shift) {
  bool is_changed = false;
  std::size_t term = 0;
  for (const Handover& handover : assembly.handovers()) {
    while (handover.from >= design.first_column(term + 1)) ++term;
    // The multiple of an empty cell is aliased too, and hands over nothing.
    if (!std::isnan(solution.params[handover.to]) || std::isnan(solution.params[handover.from]))
      continue;
    may_shift[term] = false;
    is_changed = true;
  }
  return is_changed;
}

}  // namespace

Solution solve_design(std::shared_ptr<const TermSums> sums, const Design& design, double ridge,
                      Detail detail, const Schedule& schedule, std::size_t least_eliminated) {
  const Moments& moments = *sums->moments;
  if (!moments.has_rows()) throw NoRows(moments.cohorts[0].sums.dropped);
  if (design.levels().size() != sums->labels.size())
    throw std::invalid_argument("the factors are not those of the sums");
  const Pacer pacer(schedule.heartbeat);
  auto fit = std::make_shared<DesignFit>(DesignFit{std::move(sums), design, least_eliminated, {}});
  auto parted = std::make_shared<Moments>(Moments{moments.types, {}});
  const Model model{1, design.has_intercept(), ridge};
  std::vector<Solution> parts;
  for (std::uint32_t target = 0; target < moments.targets(); ++target) {
    // Ridge penalises the coefficients as they are reported.
    std::vector<bool> may_shift(design.terms().size(), ridge == 0);
    while (true) {
      const Assembly assembly(*fit->sums, design, target, may_shift);
      auto own = solve_by_elimination(assembly, design, model, detail, least_eliminated, schedule);
      if (!own)
        own = solve_sums(assembly.linear_sums(), assembly.types(), model, assembly.handovers(),
                         detail);
      if (unshift_orphans(assembly, design, *own, may_shift)) continue;
      parts.push_back(std::move(*own));
      fit->working.push_back(assembly.working());
      parted->cohorts.push_back({{target}, assembly.moments()});
      break;
    }
  }
  Solution all = joined(std::move(parts), model);
  all.moments = std::move(parted);
  all.design = std::move(fit);
  return all;
}

}  // namespace sigmafit
