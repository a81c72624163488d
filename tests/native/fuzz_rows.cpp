// A libFuzzer target for rows of odd values, through the stages and into each kind of sums. A Fault
// is a proper answer. Otherwise every usable row must be counted, and the sums must load again.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <limits>

#include "checks.hpp"
#include "fit/accumulate.hpp"
#include "fit/design_solution.hpp"
#include "fit/evaluate.hpp"
#include "fit/panel/solution.hpp"
#include "many/windows/rolling.hpp"
#include "moments/panel/sink.hpp"
#include "moments/tally_sink.hpp"
#include "stages/expressions.hpp"

using namespace sigmafit;
using namespace instruction;

namespace {

constexpr std::size_t width = 19;

void require(bool condition) {
  if (!condition) std::abort();
}

double value_of(std::uint8_t byte) {
  constexpr std::array odd{std::numeric_limits<double>::quiet_NaN(),
                           HUGE_VAL,
                           1e300,
                           -1e-300,
                           5e-324,
                           1e15 + 0.125,
                           -1e80,
                           0.1};
  return byte < 256 - odd.size() ? byte / 4 - 2 + (byte % 4 == 3 ? 0.1 : 0) : odd[255 - byte];
}

/// Of the rows that have all of their first so many values.
void require_count(const Moments& moments, const std::vector<double>& values, std::size_t used) {
  std::uint64_t rows = 0;
  for (const double* row = values.data(); row != values.data() + values.size(); row += width)
    rows += std::none_of(row, row + used, [](double x) { return std::isnan(x); }) ? 1 : 0;
  require(moments.cohorts[0].sums.rows == rows);
}

ArraySource source_of(const std::vector<double>& values, std::size_t predictors,
                      std::size_t targets) {
  Array x = array_of(values, width);
  Array y = x;
  y.values.start = x.values.at(0, x.columns = predictors);
  y.columns = targets;
  return {{{x, y}, {}, values.size() / width}, predictors, false};
}

void sum_stored(const std::vector<double>& values, std::size_t predictors) {
  ArraySource source = source_of(values, predictors, width - predictors);
  const auto moments = std::make_shared<Moments>(accumulate(source, 1, Missing::drop_jointly, {}));
  require_count(*moments, values, width);
  std::string bytes;
  serialize(*moments, bytes);
  std::string_view view = bytes;
  deserialize(view);
  const Solution solution = solve(moments, {}, Detail::errors, {});
  ArraySource inputs = source_of(values, predictors, 0);
  std::vector<double> fitted(values.size());
  predict(solution, nullptr, inputs, fitted.data(), {});
}

/// The columns are two variables, two sets of labels and the target.
void sum_derived(const std::vector<double>& values, Operation operation, bool absorbs) {
  const std::vector codes{std::make_shared<Codes>(), std::make_shared<Codes>()};
  ArraySource stored = source_of(values, 4, 1);
  const std::vector<Instruction> program{Input{0},
                                         Input{1},
                                         Input{2},
                                         Input{3},
                                         Input{4},
                                         Arithmetic{operation, 0, 1, false},
                                         Code{false, 2, codes[0]},
                                         Code{false, 3, codes[1]}};
  Expressions stage({program, {0, 1, 5, 6, 7, 4}, 5, {}, {}, false, 0});
  stage.read_from(stored.layout());
  StagedSource source(stored, stage);
  std::string bytes;
  if (absorbs) {
    const PanelSums sums = accumulate_panel(source, {{codes[0]}, {codes[1]}}, Missing::drop, {});
    require_count(*sums.moments, values, 5);
    sums.append_to(bytes);
    std::atomic<std::uint64_t> percent = 0;
    solve_panel(std::make_shared<PanelSums>(PanelSums::read(sums.moments, bytes)), {}, {}, {},
                percent);
    return;
  }
  const TermSums sums =
      accumulate_terms(source, {{{0, 2}, {}}, {{}, {0}}, {{}, {1}}}, codes, Missing::drop, {});
  require_count(*sums.moments, values, 5);
  serialize_tallies(sums, bytes);
  const Design design({{{0}, {}}, {{}, {{0, true}}}, {{}, {{1, true}}}},
                      {indices(sums.labels[0].size()), indices(sums.labels[1].size())}, true);
  if (!sums.moments->has_rows()) return;
  solve_design(std::make_shared<TermSums>(deserialize_tallies(sums.moments, bytes)), design, 0,
               Detail::errors, {}, 2);
}

void roll(const std::vector<double>& values, const Reach& reach) {
  Segment segment = *source_of(values, 2, 1).segment();
  Array groups = segment.arrays[1];
  groups.values.start += sizeof(double);
  segment.keys.push_back({groups, {}, {}});
  ArraySource source(segment, 2, false);
  MemberPlan plan(source.layout(), {});
  std::vector<double> results(segment.rows * plan.result_layout().size);
  MemberCounts counts(plan, 0);
  const auto room = [&](std::size_t) { return results.data(); };
  const Rolled rolled =
      fit_rolling(plan, source, {reach, {1, false, 0}, Missing::drop}, {room, {}}, counts, {});
  require(rolled.rows == segment.rows);
}

}  // namespace

/// The first byte chooses the job, the second an option, and each of the rest is a value.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size < 2 + width) return 0;
  std::vector<double> values((size - 2) / width * width);
  std::transform(data + 2, data + 2 + values.size(), values.begin(), value_of);
  const std::uint8_t option = data[1];
  try {
    switch (data[0] % 5) {
      case 0: sum_stored(values, 1 + option % (width - 1)); break;
      case 1:
      case 2:
        sum_derived(values, static_cast<Operation>(option % (static_cast<int>(Operation::cos) + 1)),
                    data[0] % 5 == 2);
        break;
      case 3: roll(values, {option}); break;
      default: roll(values, {0, (option + 1) / 16.0});
    }
  } catch (const Fault&) {  // NOLINT(bugprone-empty-catch): a proper answer
  }
  return 0;
}
