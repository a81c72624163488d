// A libFuzzer target for the payloads of saved files. Whatever is accepted must be safe to
// describe, solve and add, and must be accepted again once it has been written.
#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <string>

#include "fit/design_solution.hpp"
#include "fit/panel/solution.hpp"
#include "many/groups/serialize.hpp"
#include "moments/describe.hpp"
#include "moments/serialize.hpp"

using namespace sigmafit;

namespace {

void use(const Moments& moments, const Model& model) {
  for (const Cohort& cohort : moments.cohorts) {
    const Description description(moments, cohort);
    for (std::size_t j = 0; j < cohort.sums.scalings.size(); ++j) {
      std::ignore = description.mean(j) + description.least(j) + description.covariance(j, j);
    }
  }
  Moments twice = moments;
  twice += moments;
  std::ignore = twice.select(indices(moments.basis().predictors / 2));
  try {
    for (const Detail detail : {Detail::coefficients, Detail::covariance}) {
      solve(std::make_shared<Moments>(twice), model, detail, {});
    }
  } catch (const NoRows&) {  // NOLINT(bugprone-empty-catch): a proper answer
  }
}

/// The tallies, if any, follow the moments.
void load_tallies(const Moments& moments, std::string_view bytes) {
  try {
    const TermSums sums = deserialize_tallies(std::make_shared<Moments>(moments), bytes);
    std::vector<DesignTerm> terms;
    std::vector<std::vector<std::uint32_t>> levels;
    for (std::uint32_t f = 0; f < sums.labels.size(); ++f) {
      levels.push_back(indices(sums.labels[f].size()));
      terms.push_back({{}, {{f, true}}});
    }
    terms.push_back({{0}, {}});
    const auto twice = std::make_shared<TermSums>(sums.plus(sums));
    for (const std::size_t least_eliminated : {2, 100})
      solve_design(twice, {terms, levels, true}, 0, Detail::covariance, {}, least_eliminated);
  } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch): a proper answer
  } catch (const NoRows&) {                 // NOLINT(bugprone-empty-catch)
  }
}

/// Or else the sums of absorbed factors do.
void load_panel(const Moments& moments, std::string_view bytes) {
  try {
    const PanelSums sums = PanelSums::read(std::make_shared<Moments>(moments), bytes);
    std::atomic<std::uint64_t> percent = 0;
    for (const PanelSums& own : {sums, sums.plus(sums, {})}) {
      const Solution solution = solve_panel(std::make_shared<PanelSums>(own), {}, {}, {}, percent);
      for (std::size_t f = 0; f < own.factors.size(); ++f) effects_of(solution, 0, f);
    }
  } catch (const std::logic_error&) {  // NOLINT(bugprone-empty-catch): a proper answer
  } catch (const Fault&) {             // NOLINT(bugprone-empty-catch)
  }
}

void load_moments(std::string_view bytes, Model model) {
  Moments moments;
  try {
    moments = deserialize(bytes);
  } catch (const std::invalid_argument&) {
    return;
  }
  model.degree = moments.basis().degree;
  use(moments, model);
  load_tallies(moments, bytes);
  load_panel(moments, bytes);

  std::string written;
  serialize(moments, written);
  deserialize(bytes = written);
}

void load_groups(std::string_view bytes, const Model& model, const std::vector<KeyKind>& kinds) {
  GroupTable table(model, kinds.size());
  try {
    deserialize_into(table, kinds, bytes);
  } catch (const std::invalid_argument&) {
    return;
  }
  table.finish({1, {}});
  const MemberPlan& plan = table.plan();
  std::vector<std::int64_t> places(table.size());
  std::iota(places.begin(), places.end(), 0);
  std::vector<double> results(table.size() * plan.targets() * plan.result_layout().size);
  MemberCounts counts(plan, 0);
  table.solve(places.data(), results.data(), counts, {1, {}});
  ShardWorker worker(plan);
  for (std::size_t group = 0; group < table.size(); ++group)
    use(table.moments_of(group, worker), model);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  for (const Model model : {Model{1, true, 0}, Model{1, false, 0}, Model{1, true, 0.5}}) {
    load_moments(bytes, model);
    load_groups(bytes, model, {KeyKind::integer});
    load_groups(bytes, model, {KeyKind::integer, KeyKind::text});
  }
  return 0;
}
