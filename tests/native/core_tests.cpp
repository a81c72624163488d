// Tests of the core that need no Python, so that they can run under sanitizers and emulators.
// Here the true answers are known by construction; model_tests.cpp has an oracle instead.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <limits>
#include <numeric>
#include <random>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "checks.hpp"
#include "fit/accumulate.hpp"
#include "fit/design_solution.hpp"
#include "fit/evaluate.hpp"
#include "fit/robust/sandwich.hpp"
#include "kernels/dispatch.hpp"
#include "many/groups/table.hpp"
#include "many/windows/rolling.hpp"
#include "moments/panel/sink.hpp"
#include "moments/serialize.hpp"
#include "moments/tally_sink.hpp"
#include "sources/array_source.hpp"
#include "sources/arrow.hpp"
#include "sources/chain.hpp"
#include "sources/csv/csv_source.hpp"
#include "stages/expressions.hpp"

using namespace sigmafit;

namespace {

/// Rows on y = 3 + 1 * x0 + 2 * x1 + ..., with small whole numbers for x and the weights.
struct Plane {
  Plane(std::size_t rows, std::size_t predictors) : predictors(predictors) {
    std::mt19937 random(rows);
    for (std::size_t i = 0; i < rows; ++i) {
      y.push_back(3);
      weights.push_back(static_cast<double>(1 + random() % 7));
      for (std::size_t v = 0; v < predictors; ++v) {
        x.push_back(static_cast<double>(100 + random() % 1000));
        y.back() += static_cast<double>(v + 1) * x.back();
      }
    }
  }

  [[nodiscard]] ArraySource source(bool weighted = false) const {
    std::vector arrays{array_of(x, predictors), array_of(y)};
    if (weighted) arrays.push_back(array_of(weights));
    return {{arrays, {}, y.size()}, predictors, weighted};
  }

  [[nodiscard]] bool is_found_by(const Solution& solution) const {
    for (std::size_t t = 0; t < solution.terms; ++t) {
      const std::size_t truth = t == 0 ? 3 : (t <= predictors ? t : 0);
      if (solution.params[t] != static_cast<double>(truth)) return false;
    }
    return solution.outcomes[0].residual == 0;
  }

  std::size_t predictors;
  std::vector<double> x, y, weights;
};

Solution fit(ArraySource source, const Model& model, std::size_t threads = 1,
             Detail detail = Detail::errors) {
  auto moments =
      accumulate(source, std::max<std::size_t>(model.degree, 1), Missing::drop, {threads, {}});
  return solve(std::make_shared<Moments>(std::move(moments)), model, detail, {threads, {}});
}

std::string bytes_of(const Moments& moments) {
  std::string bytes;
  serialize(moments, bytes);
  return bytes;
}

void exact_data_give_exact_answers_at_every_tail_length() {
  for (std::size_t rows = 250; rows < 268; ++rows) {
    for (const auto& [predictors, degree] : {std::pair{1U, 1U}, {1U, 4U}, {3U, 2U}, {11U, 1U}}) {
      const Plane plane(rows, predictors);
      for (const bool weighted : {false, true}) {
        check(plane.is_found_by(fit(plane.source(weighted), {degree})), "exact coefficients");
      }
    }
  }
}

Soundness soundness_on(const Plane& plane) {
  ArraySource source = plane.source();
  const Schedule schedule{1, {}};
  MomentsSink sink(source.layout(), 1, Missing::drop, schedule, Precision::rounded);
  drive(source, sink, schedule);
  return judge(sink.take(), {});
}

void wide_data_take_the_path_that_they_need() {
  for (const auto& [rows, predictors] :
       {std::pair{60U, 17U}, {701U, 45U}, {600U, 147U}, {13'001U, 16U}}) {
    const Plane plane(rows, predictors);
    for (const bool weighted : {false, true}) {
      check(plane.is_found_by(fit(plane.source(weighted), {}, 3, Detail::coefficients)),
            "exact coefficients of wide data");
    }
  }

  Plane plane(2000, 20);
  check(soundness_on(plane) == Soundness::close_fit, "a perfect fit needs its residuals");
  for (std::size_t i = 0; i < plane.y.size(); ++i) plane.y[i] += 1000 * plane.weights[i];
  check(soundness_on(plane) == Soundness::sound, "a noisy fit is sound");
  for (std::size_t i = 0; i < plane.y.size(); ++i)
    plane.x[20 * i] = plane.x[20 * i + 1] + plane.weights[i];
  check(soundness_on(plane) == Soundness::unsound, "twin columns are unsound");
}

void ridge_and_no_intercept_match_their_formulas() {
  const std::vector<double> x{0, 1, 2, 3, 4};
  const std::vector<double> y{1, 3, 2, 5, 4};
  const ArraySource source({{array_of(x), array_of(y)}, {}, 5}, 1, false);
  check(fit(source, {1, false, 0}).params[1] == 38.0 / 30, "no intercept");
  check(fit(source, {1, true, 1}).params[1] == 8.0 / 11, "ridge");
  check(fit(source, {1, false, 2}).params[1] == 38.0 / 32, "ridge without an intercept");
}

void threads_change_neither_bits_nor_errors() {
  Plane plane(200'000, 4);
  for (std::size_t i = 0; i < plane.y.size(); i += 997) plane.y[i] = std::nan("");
  const Solution alone = fit(plane.source(), {}, 1);
  const Solution together = fit(plane.source(), {}, 4);
  check(plane.is_found_by(together), "exact coefficients with gaps");
  check(bytes_of(*alone.moments) == bytes_of(*together.moments), "the same bits");

  std::vector<double> residuals(plane.y.size());
  ArraySource source = plane.source();
  predict(together, nullptr, source, residuals.data(), {4, {}});
  check(std::isnan(residuals[997]) && std::abs(residuals.back()) < 1e-20, "residuals");

  for (std::size_t i = 123'456; i < plane.y.size(); i += 1000) {
    plane.y[i] = std::numeric_limits<double>::infinity();
  }
  try {
    fit(plane.source(), {}, 4);
    check(false, "infinity is refused");
  } catch (const BadValue& bad) {
    check(bad.row == 123'456, "the first error wins");
  }
}

void damaged_bytes_are_refused_or_harmless() {
  const std::string bytes = bytes_of(*fit(Plane(30, 2).source(true), {2}).moments);
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::string damaged = bytes.substr(0, bytes.size() - (trial % 10 == 0 ? random() % 99 : 0));
    damaged[random() % (trial % 2 == 0 ? 200 : damaged.size())] = static_cast<char>(random());
    try {
      std::string_view view = damaged;
      solve(std::make_shared<Moments>(deserialize(view)), {1, trial % 3 != 0}, Detail::errors, {});
    } catch (const std::invalid_argument&) {
      ++refused;
    } catch (const NoRows&) {
      ++refused;
    }
  }
  std::string_view whole = bytes;
  check(refused > 200 && bytes_of(deserialize(whole)) == bytes, "bytes are checked, and kept");
}

/// The moments of a text's first and third fields, or the line of its first error.
std::string outcome_of(const std::string& text, char separator, std::size_t piece_bytes,
                       std::size_t threads, Quantity quantity = Quantity::number) {
  const auto spelling = std::make_shared<Spelling>(Spelling{{"na"}, {}, {-9}, {" "}, {"-"}});
  const CellFormat number{Quantity::number, "", '.', ',', "", spelling};
  const CellFormat first{quantity, "%Y-%m-%d", '.', 0, "", spelling};
  const Stream read = [&text, offset = std::size_t{0}](std::size_t count) mutable {
    const std::size_t start = std::exchange(offset, std::min(offset + count, text.size()));
    return std::make_shared<std::string_view>(std::string_view(text).substr(start, count));
  };
  CsvSource source(
      read, {{separator, '\n'}, {3, false, 0, 1}, 1, {{0, first}, {2, number}}, 1, false, {}, {}},
      piece_bytes);
  try {
    const Moments moments = accumulate(source, 1, Missing::drop, {threads, {}});
    const Sums& sums = moments.cohorts[0].sums;
    return std::to_string(sums.rows) + " rows to " + std::to_string(sums.scalings[1].greatest.hi);
  } catch (const BadText& bad) {
    return (bad.problem == TextProblem::not_a_value
                ? "text"
                : std::to_string(static_cast<int>(bad.problem))) +
           " in line " + std::to_string(bad.line);
  }
}

void text_reads_the_same_wherever_it_is_cut() {
  std::string text;
  for (int i = 0; i < 40; ++i) {
    text += std::to_string(i) + (i % 3 == 0 ? ",\"a,\n\"\"b\"," : ",5\" c,") + std::to_string(i) +
            ".5e1\r\n";
  }
  for (const std::size_t size : {1, 5, 64, 65, 300, 0}) {
    check(outcome_of(text, ',', size, 3) == "40 rows to 395.000000", "whole records");
    check(outcome_of(text + "1,a,b\n" + text, ',', size, 3) == "text in line 55", "line numbers");
  }

  // Random damage must give the same rows or the same error at any cut, and touch no stray byte.
  std::mt19937 random(2);
  const std::string dates = "2024-02-29 10:00:00.5+01:00,a,1\n2024-03-01T1:02 pm,b,\"1,000\"\n";
  const std::string_view alphabet = "\"\"\n\r,, \t#-+.e0123456789:\xff";
  for (int trial = 0; trial < 1500; ++trial) {
    std::string damaged = trial % 3 == 0 ? dates : text.substr(0, random() % 300);
    for (auto edits = random() % 4; edits > 0; --edits) {
      damaged.insert(random() % (damaged.size() + 1), 1 + random() % 9 / 8 * 30,
                     alphabet[random() % alphabet.size()]);
    }
    const char separator = trial % 5 == 0 ? ' ' : ',';
    if (separator == ' ') std::ranges::replace(damaged, ',', ' ');
    const Quantity quantity = trial % 3 == 0 ? Quantity::time_stamp : Quantity::number;
    const bool same = outcome_of(damaged, separator, 1 + random() % 90, 1, quantity) ==
                      outcome_of(damaged, separator, 4000, 1, quantity);
    if (!same || trial == 0) check(same, "the same outcome at any cut of: " + damaged);
  }
}

void many_targets_and_a_stop_are_shared_between_threads() {
  const Plane plane(40, 2);
  Array targets = array_of(plane.y);
  targets.columns = 1500;
  targets.values.column_stride = 0;
  const Solution solution = fit({{{array_of(plane.x, 2), targets}, {}, 40}, 2, false}, {}, 3);
  check(plane.is_found_by(solution) && solution.params.back() == 2, "many targets");

  Array same = array_of(plane.y);
  same.values.row_stride = 0;
  ArraySource endless({{same, same}, {}, std::size_t{1} << 50U}, 1, false);
  try {
    accumulate(endless, 1, Missing::drop, {3, [] { throw std::range_error("stop"); }});
  } catch (const std::range_error&) {
    check(endless.progress() > 0, "a heartbeat stops the work");
  }
}

void members_find_the_plane_too() {
  const Plane plane(60'000, 2);
  const auto is_plane = [](const double* result) {
    const double* params = result + ResultLayout::params;
    return params[0] == 3 && params[1] == 1 && params[2] == 2;
  };
  for (const std::uint64_t folds : {3, 1500}) {
    GroupTable table({}, 1);
    RowSplit split(folds, 0, 7);
    ArraySource source = plane.source(true);
    table.add(source, Missing::drop, &split, {3, {}});
    table.finish({3, {}});
    std::vector<std::int64_t> places(table.size());
    std::iota(places.begin(), places.end(), 0);
    const std::size_t size = table.plan().result_layout().size;
    std::vector<double> results(table.size() * size);
    MemberCounts counts(table.plan(), 0);
    table.solve(places.data(), results.data(), counts, {3, {}});
    check(
        table.size() == folds && is_plane(results.data()) && is_plane(&results[(folds - 1) * size]),
        "groups");
  }
  const ArraySource source = Plane(0, 2).source();
  MemberPlan plan(source.layout(), {});
  // The last has two batches.
  for (const auto [rows, window, halflife] : std::initializer_list<std::array<std::size_t, 3>>{
           {2500, 9, 0}, {2500, 128, 0}, {2500, 0, 0}, {2500, 0, 30}, {140'000, 700, 0}}) {
    const Plane plane(rows, 2);
    ArraySource own = plane.source();
    const std::size_t size = plan.result_layout().size;
    std::vector<double> results(rows * size);
    std::size_t filled = 0;
    const auto room = [&](std::size_t count) {
      return &results[((filled += count) - count) * size];
    };
    const Reach reach{static_cast<std::int64_t>(window), static_cast<double>(halflife)};
    MemberCounts counts(plan, 0);
    fit_rolling(plan, own, {reach, {}, Missing::drop}, {room, {}}, counts, {3, {}});
    const double* last = &results[(rows - 1) * size];
    check(is_plane(last) && last[ResultLayout::rows] == static_cast<double>(window ? window : rows),
          "windows");
  }
}

/// Group k holds (0, k + 1), (1, k - 1), (1, k + 3) and (2, k + 5), whose line is k + 2 x.
void text_keys_are_coded_side_by_side_across_parts() {
  constexpr std::size_t groups = 30'000;
  std::vector<std::string> labels;
  std::vector<std::vector<double>> x, y;
  for (std::size_t k = 0; k < groups; ++k)
    labels.push_back(std::string(k % 30, 'k') + std::to_string(k));
  const KeyArray keys{{},
                      [&](std::size_t first, std::size_t rows, std::string_view* texts,
                          std::string&) { std::copy_n(&labels[first], rows, texts); },
                      {}};
  std::vector<ArraySource> parts;
  for (const auto& [at, above] : {std::pair{0, 1}, {1, -1}, {1, 3}, {2, 5}}) {
    auto& values = y.emplace_back(groups);
    std::iota(values.begin(), values.end(), above);
    parts.push_back(
        {{{array_of(x.emplace_back(groups, at)), array_of(y.back())}, {keys}, groups}, 1, false});
  }
  std::size_t next = 0;
  Chain chain(parts[0], [&](std::size_t) { return ++next < parts.size() ? &parts[next] : nullptr; },
              {});
  GroupTable table({}, 1);
  table.add(chain, Missing::drop, nullptr, {3, {}});
  table.finish({3, {}});
  ShardWorker worker(table.plan());
  std::size_t right = 0;
  table.for_each_group([&](std::uint64_t word, std::size_t group) {
    if (group % 100 != 0) return;
    const std::string label = table.levels().column(0).label_of(word);
    const auto params = solve(std::make_shared<Moments>(table.moments_of(group, worker)), {},
                              Detail::coefficients, {})
                            .params;
    right += params == std::vector{std::stod(label.substr(label.rfind('k') + 1)), 2.0} ? 1 : 0;
  });
  check(table.size() == groups && right == groups / 100, "groups by text");
}

/// Each level k holds (0, k + 1), (1, k - 1), (1, k + 3) and (2, k + 5) a few times, so the fit is
/// k + 2 x. The x is derived as half of what is stored.
void short_texts_are_read_within_their_buffers() {
  constexpr std::size_t rows = 700;
  constexpr std::size_t skipped = 3;
  for (const std::size_t longest : {0, 5, 12, 13}) {
    const auto text_of = [&](std::size_t i) {
      return std::string(i % (longest + 1), "ab"[i / 5 % 2]);
    };
    std::string all;
    std::vector<std::int32_t> offsets(rows + 1);
    std::vector<std::uint8_t> validity((rows + 7) / 8);
    for (std::size_t i = 0; i < rows; ++i) {
      offsets[i + 1] = static_cast<std::int32_t>((all += text_of(i)).size());
      validity[i / 8] |= (i % 11 != 0 ? 1U : 0U) << i % 8;
    }
    const std::vector<char> bytes(all.begin(), all.end());
    std::array<const void*, 3> buffers{validity.data(), offsets.data(), bytes.data()};
    ArrowArray array{rows - skipped, -1,      skipped, 3,       0,
                     buffers.data(), nullptr, nullptr, nullptr, nullptr};
    const auto column =
        ArrowColumn::of_array({"u", "", nullptr, 0, 0, nullptr, nullptr, nullptr, nullptr}, array);
    SegmentReader reader(100);
    const KeyColumn key =
        reader.read({{}, {column.first_contents()}, column.rows}, false, 0, column.rows).keys[0];
    bool is_right = (key.dictionary != nullptr) == (longest <= ShortText::most_bytes);
    for (std::size_t i = skipped; i < rows; ++i) {
      const std::string_view text = key.text_at(i - skipped);
      is_right &= i % 11 == 0 ? text.data() == nullptr : text.data() && text == text_of(i);
    }
    check(is_right, "short texts");
  }
}

void factors_are_tallied_side_by_side() {
  constexpr std::size_t levels = 300;
  std::vector<double> x, y;
  for (std::size_t i = 0; i < 400 * levels; ++i) {
    const std::size_t point = i / levels % 4;
    const auto k = static_cast<double>(i % levels);
    x.insert(x.end(), {std::array{0.0, 2.0, 2.0, 4.0}[point], k});
    y.push_back(k + std::array{1, -1, 3, 5}[point]);
  }
  ArraySource stored({{array_of(x, 2), array_of(y)}, {}, y.size()}, 2, false);
  using namespace instruction;
  const auto codes = std::make_shared<Codes>();
  Expressions stage({{Input{0}, Input{1}, Input{2}, Constant{{0.5, 0}},
                      Arithmetic{Operation::multiply, 0, 3, false}, Code{false, 1, codes}},
                     {4, 5, 2},
                     2,
                     {},
                     {},
                     false,
                     0});
  stage.read_from(stored.layout());
  StagedSource source(stored, stage);
  const auto sums = std::make_shared<TermSums>(
      accumulate_terms(source, {{{0}, {}}, {{}, {0}}}, {codes}, Missing::drop, {3, {}}));
  std::vector<std::uint32_t> places;
  for (const std::string& label : sums->labels[0]) places.push_back(std::stoi(label));
  const Design design({{{0}, {}}, {{}, {{0, true}}}}, {places}, true);
  for (const std::size_t least_eliminated : {2, 1000}) {
    const auto params = solve_design(sums, design, 0, Detail::errors, {}, least_eliminated).params;
    bool is_right = params.size() == levels + 1 && std::abs(params[0]) < 1e-20 && params[1] == 2;
    for (std::size_t k = 1; is_right && k < levels; ++k)
      is_right = params[1 + k] == static_cast<double>(k);
    check(is_right, "a factor");
  }
}

/// Workers link firms in a ring. Each pair of a worker and a firm holds the four points of the test
/// above, whose slope is 2, whose residuals are 1, -3, 1 and 1, and whose x varies by 1, 0, 0
/// and 1.
void effects_are_absorbed_side_by_side() {
  constexpr std::size_t workers = 20'000;
  std::vector<double> x, y;
  for (std::size_t i = 0; i < 8 * workers; ++i) {
    const std::size_t point = i / workers % 4;
    const std::size_t worker = i * 7919 % workers;
    const auto firm = static_cast<double>((worker + i / workers / 4) % 5000);
    const double own = std::array{0, 1, 1, 2}[point] + firm;
    x.insert(x.end(), {own, static_cast<double>(worker), firm});
    y.push_back(2 * own + std::array{1, -3, 1, 1}[point] + firm * firm -
                static_cast<double>(worker));
  }
  using namespace instruction;
  const std::vector codes{std::make_shared<Codes>(), std::make_shared<Codes>()};
  const auto with_rows = [&](auto work) {
    ArraySource stored({{array_of(x, 3), array_of(y)}, {}, y.size()}, 3, false);
    const std::vector<Instruction> program{
        Input{0}, Input{1}, Input{2}, Input{3}, Code{false, 1, codes[0]}, Code{false, 2, codes[1]}};
    Expressions stage({program, {0, 4, 5, 3}, 3, {}, {}, false, 0});
    stage.read_from(stored.layout());
    StagedSource source(stored, stage);
    return work(source);
  };
  const auto sums = std::make_shared<PanelSums>(with_rows([&](Source& source) {
    return accumulate_panel(source, {{codes[0]}, {codes[1]}}, Missing::drop, {3, {}});
  }));
  std::atomic<std::uint64_t> percent = 0;
  const Solution solution = solve_panel(sums, {}, {}, {3, {}}, percent);
  const double unit = std::exp2(2 * solution.outcomes[0].exponent);
  check(std::abs(solution.params[1] - 2) < 1e-13 && solution.outcomes[0].rank == workers + 5000 &&
            std::abs(solution.outcomes[0].residual * unit / (24 * workers) - 1) < 1e-13,
        "absorbed factors");
  const auto found =
      with_rows([&](Source& source) { return sandwiches_of(solution, {}, source, {3, {}}); });
  check(std::abs(found[0].middle.entries[3].hi * unit - 1) < 1e-10, "their robust errors");
}

/// The residuals about a mean of 0 are +1 +1 -1 -1 and so on, and a cluster is a pair of rows. For
/// a lone constant, the middle is the sum of the squares of the summed scores, over the rows.
void robust_errors_are_summed_side_by_side() {
  constexpr std::size_t rows = 400'000;
  std::vector<double> y, pairs;
  for (std::size_t i = 0; i < rows; ++i) {
    y.push_back(i % 4 < 2 ? 1 : -1);
    pairs.push_back(std::floor(static_cast<double>(i) / 2));
  }
  const auto source = [&](bool has_keys) {
    std::vector keys(has_keys ? 1 : 0, KeyArray{array_of(pairs), {}, {}});
    return ArraySource({{array_of(pairs), array_of(y)}, keys, rows}, 1, false);
  };
  const Solution mean = fit(source(false), {0}, 1, Detail::covariance);
  const auto is_middle = [&](const SandwichOptions& options, bool has_keys, double expected) {
    ArraySource own = source(has_keys);
    const double middle = sandwiches_of(mean, options, own, {3, {}})[0].middle.entries[0].hi;
    return std::abs(middle * std::exp2(2 * mean.outcomes[0].exponent) - expected) < 1e-9;
  };
  check(is_middle({2, {}}, false, std::pow(1 - 1.0 / rows, -2)), "HC3");
  check(is_middle({}, true, 2), "clusters");
  check(is_middle({0, std::vector<std::size_t>{1}}, false, 1 + 1.0 / rows), "a lag");
}

}  // namespace

int main() {
  for (const Kernel* usable : usable_kernels()) {
    use_kernel(usable->name);
    std::printf("kernel %s\n", usable->name);
    exact_data_give_exact_answers_at_every_tail_length();
    wide_data_take_the_path_that_they_need();
    ridge_and_no_intercept_match_their_formulas();
    threads_change_neither_bits_nor_errors();
    damaged_bytes_are_refused_or_harmless();
    text_reads_the_same_wherever_it_is_cut();
    many_targets_and_a_stop_are_shared_between_threads();
    members_find_the_plane_too();
    text_keys_are_coded_side_by_side_across_parts();
    factors_are_tallied_side_by_side();
    effects_are_absorbed_side_by_side();
    robust_errors_are_summed_side_by_side();
    short_texts_are_read_within_their_buffers();
    test_models_on_noisy_data();
  }
  std::printf("%d passed, %d failed\n", passed, failed);
  return failed == 0 ? 0 : 1;
}
