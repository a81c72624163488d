// Stages, tallies, windows, searches and their bytes on noisy data, against the oracle. On an exact
// plane, rows that were lost or wrongly weighted would go unnoticed.
#include <algorithm>
#include <bit>
#include <random>

#include "checks.hpp"
#include "fit/accumulate.hpp"
#include "fit/design_solution.hpp"
#include "fit/diagnostics.hpp"
#include "fit/evaluate.hpp"
#include "fit/folds.hpp"
#include "fit/paths/lasso.hpp"
#include "fit/paths/subsets.hpp"
#include "fit/robust/cluster_sums.hpp"
#include "fit/robust/sandwich.hpp"
#include "many/groups/table.hpp"
#include "many/windows/rolling.hpp"
#include "moments/decay.hpp"
#include "moments/panel/sink.hpp"
#include "sources/spool.hpp"
#include "stages/expressions.hpp"

namespace sigmafit {
namespace {

using namespace instruction;

const Schedule three_threads{3, {}};

/// Columns of noise about 1, each leaning on the one before, with weights and two sets of labels.
struct Noise {
  Noise(std::size_t rows, std::size_t columns) : rows(rows), columns(columns) {
    std::mt19937 random(rows);
    const auto uniform = [&] { return static_cast<double>(random() >> 12U) * 0x1p-20; };
    for (std::size_t i = 0; i < rows; ++i) {
      for (std::size_t j = 0; j < columns; ++j)
        values.push_back(static_cast<float>(2 * uniform() + (j > 0 ? values.back() / 4 : 0)));
      weights.push_back(0.5 + uniform());
      first.push_back(static_cast<double>(random() % 7));
      second.push_back(static_cast<double>(random() % 4));
    }
    values.shrink_to_fit();  // so that a read past the end is caught
  }

  [[nodiscard]] double at(std::size_t row, std::size_t column) const {
    return values[row * columns + column];
  }
  /// A constant and the first so many columns.
  [[nodiscard]] Numbers terms(std::size_t row, std::size_t count) const {
    Numbers all{1};
    all.insert(all.end(), &values[row * columns], &values[row * columns] + count);
    return all;
  }
  [[nodiscard]] Oracle oracle(std::size_t predictors, std::size_t target) const {
    Oracle oracle(predictors + 1);
    for (std::size_t i = 0; i < rows; ++i) oracle.add(terms(i, predictors), at(i, target));
    return oracle;
  }

  std::size_t rows, columns;
  std::vector<double> values, weights, first, second;
};

double rss_of(const Solution& solution, std::size_t target = 0) {
  const Outcome<double>& outcome = solution.outcomes[target];
  const double weights = solution.moments->cohorts[0].sums.weight_sums.weight_exponent;
  return outcome.residual * std::exp2(2 * outcome.exponent + weights);
}

Solution solved(Source& source, Detail detail = Detail::errors) {
  return solve(std::make_shared<Moments>(accumulate(source, 1, Missing::drop, three_threads)), {},
               detail, three_threads);
}

template <class T>
void stored_floats_are_read_in_any_layout(const Noise& noise, std::size_t predictors) {
  const Oracle first = noise.oracle(predictors, predictors);
  const Numbers last = noise.oracle(predictors, noise.columns - 1).params();
  const Numbers params = first.params();
  for (const bool is_by_rows : {true, false}) {
    const auto row_step = static_cast<std::ptrdiff_t>(is_by_rows ? noise.columns : 1);
    const auto column_step = static_cast<std::ptrdiff_t>(is_by_rows ? 1 : noise.rows);
    std::vector<T> stored(noise.values.size());
    for (std::size_t i = 0; i < stored.size(); ++i)
      stored[i / noise.columns * row_step + i % noise.columns * column_step] = noise.values[i];
    const auto part = [&](std::size_t from, std::size_t count) {
      constexpr auto size = static_cast<std::ptrdiff_t>(sizeof(T));
      const auto* start = reinterpret_cast<const char*>(&stored[from * column_step]);
      return Array{{start, row_step * size, column_step * size}, {}, count, {{}, sizeof(T)}};
    };
    const auto source = [&](std::size_t targets) {
      std::vector arrays{part(0, predictors)};
      if (targets > 0) arrays.push_back(part(predictors, targets));
      return ArraySource({arrays, {}, noise.rows}, predictors, false);
    };
    ArraySource all = source(noise.columns - predictors);
    const Solution solution = solved(all);
    check(are_near(solution.params.data(), params) && is_near(rss_of(solution), first.rss()) &&
              are_near(&*(solution.params.end() - std::ssize(last)), last),
          "stored floats");
    const Solution plain = solve(solution.moments, {}, Detail::coefficients, three_threads);
    check(are_near(&*(plain.params.end() - std::ssize(last)), last) &&
              is_near(rss_of(plain), first.rss()),
          "targets without their errors");

    ArraySource one = source(1);
    ArraySource none = source(0);
    std::vector<double> fitted(noise.rows);
    predict(solved(one), nullptr, none, fitted.data(), three_threads);
    check(is_near(fitted.back(), Oracle::inner(params, noise.terms(noise.rows - 1, predictors))),
          "their predictions");
  }
}

void errors_of_many_terms_are_found_in_float64() {
  const Noise noise(450, many_terms + 4);
  ArraySource source({{array_of(noise.values, noise.columns)}, {}, noise.rows}, noise.columns - 1,
                     false);
  const Solution solution = solved(source, Detail::covariance);
  const Oracle oracle = noise.oracle(noise.columns - 1, noise.columns - 1);
  Numbers unit(noise.columns);
  unit[9] = 1;
  check(is_near(solution.errors[9] * std::exp2(-solution.outcomes[0].exponent),
                std::sqrt(oracle.solve(unit)[9])),
        "errors of many terms");
}

/// The columns, and then the two sets of labels, through a program. The weights pass by.
template <class Work>
auto with_derived(const Noise& noise, Derivation derivation, Work work) {
  ArraySource stored({{array_of(noise.values, noise.columns), array_of(noise.first),
                       array_of(noise.second), array_of(noise.weights)},
                      {},
                      noise.rows},
                     noise.columns + 2, true);
  Expressions stage(std::move(derivation));
  stage.read_from(stored.layout());
  StagedSource source(stored, stage);
  return work(source);
}

/// y ~ log(x) * C(first), where second < 3. The rows count once, and once more at a quarter.
void tallies_are_filtered_saved_decayed_and_added() {
  const Noise noise(30'011, 3);
  const auto codes = std::make_shared<Codes>();
  const Derivation derivation{
      {Input{1}, Input{2}, Input{3}, Input{4}, Arithmetic{Operation::log, 0, 0, false},
       Code{false, 2, codes}, Constant{{3, 0}}, Arithmetic{Operation::less, 3, 6, false}},
      {4, 5, 1},
      2,
      7,
      {},
      false,
      0};
  const std::vector<TermShape> shapes{{{0}, {}}, {{}, {0}}, {{0}, {0}}};
  RowSplit split(3, 0, 1);
  const std::vector<TermSums> folds = with_derived(noise, derivation, [&](Source& source) {
    return accumulate_folds(source, split, shapes, {codes}, Missing::drop, three_threads);
  });
  const TermSums whole = folds[0].plus(folds[1]).plus(folds[2]);
  std::string bytes;
  serialize_tallies(whole, bytes);
  const auto sums = std::make_shared<TermSums>(
      decayed(deserialize_tallies(whole.moments, bytes), 0.25).plus(whole));

  Oracle oracle(14);
  for (std::size_t i = 0; i < noise.rows; ++i) {
    const auto level = static_cast<std::size_t>(noise.first[i]);
    Numbers row(14);
    row[0] = row[level > 0 ? 1 + level : 0] = 1;
    row[1] = row[level > 0 ? 7 + level : 1] = std::log(noise.at(i, 1));
    if (noise.second[i] < 3) oracle.add(row, noise.at(i, 2), 1.25L * noise.weights[i]);
  }
  const Design design({{{0}, {}}, {{}, {{0, true}}}, {{0}, {{0, true}}}}, {indices(7)}, true);
  for (const std::size_t least_eliminated : {2, 100}) {
    const Solution solution = solve_design(sums, design, 0, Detail::errors, {}, least_eliminated);
    check(are_near(solution.params.data(), oracle.params()) &&
              is_near(rss_of(solution), oracle.rss()),
          "tallies");
  }
}

/// y ~ 1 | first + second | x ~ z, whose slope is that of y on z over that of x on z.
void panels_are_saved_decayed_and_instrumented() {
  const Noise noise(20'003, 3);
  const std::vector codes{std::make_shared<Codes>(), std::make_shared<Codes>()};
  const Derivation derivation{{Input{0}, Input{1}, Input{2}, Input{3}, Input{4},
                               Code{false, 3, codes[0]}, Code{false, 4, codes[1]}},
                              {1, 0, 5, 6, 2},
                              4,
                              {},
                              {},
                              false,
                              0};
  const PanelSums whole = with_derived(noise, derivation, [&](Source& source) {
    return accumulate_panel(source, {{codes[0]}, {codes[1]}}, Missing::drop, three_threads);
  });
  std::string bytes;
  whole.append_to(bytes);
  const auto sums = std::make_shared<PanelSums>(
      decayed(PanelSums::read(whole.moments, bytes), 0.25).plus(whole, three_threads));

  const auto on_instrument = [&](std::size_t target) {
    Oracle oracle(11);
    for (std::size_t i = 0; i < noise.rows; ++i) {
      Numbers row(12);
      row[0] = noise.at(i, 0);
      row[1 + static_cast<std::size_t>(noise.first[i])] = 1;
      row[8 + static_cast<std::size_t>(noise.second[i])] = 1;
      row.pop_back();
      oracle.add(row, noise.at(i, target), noise.weights[i]);
    }
    return oracle.params()[0];
  };
  std::atomic<std::uint64_t> percent = 0;
  check(is_near(solve_panel(sums, {1, 1}, {}, three_threads, percent).params[1],
                on_instrument(2) / on_instrument(1)),
        "an instrument beside absorbed factors");
}

/// The trace of the middle is the same along any orthonormal directions.
void a_spooled_pass_gives_clustered_errors() {
  const Noise noise(50'001, 3);
  ArraySource stored({{array_of(noise.values, 3)}, {{array_of(noise.first), {}, {}}}, noise.rows},
                     2, false);
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::tmpfile(), std::fclose);
  Spool spool(fileno(file.get()));
  StagedSource spooled(stored, spool);
  const Solution solution = solved(spooled, Detail::covariance);
  spool.finish(spooled.final_layout());
  const auto middle =
      sandwiches_of(solution, {}, *spool.source({0, 1, 2}, 2, false, {0}), three_threads)[0].middle;

  const Oracle oracle = noise.oracle(2, 2);
  const Numbers params = oracle.params();
  std::vector<Numbers> scores(7, Numbers(3));
  for (std::size_t i = 0; i < noise.rows; ++i) {
    const Numbers row = noise.terms(i, 2);
    const long double residual = noise.at(i, 2) - Oracle::inner(params, row);
    for (std::size_t t = 0; t < 3; ++t)
      scores[static_cast<std::size_t>(noise.first[i])][t] += residual * row[t];
  }
  long double trace = 0;
  for (const Numbers& score : scores) trace += Oracle::inner(oracle.solve(score), score);
  check(is_near((middle.entries[0] + middle.entries[4] + middle.entries[8]).hi *
                    std::exp2(2 * solution.outcomes[0].exponent),
                trace),
        "clustered errors");
}

/// y ~ C(level) + x:C(level), and the variance of its last slope.
void many_levels_get_leverage_and_newey_west_errors() {
  constexpr std::size_t levels = 30;
  constexpr std::size_t lags = 3;
  constexpr std::size_t terms = 2 * levels;
  const Noise noise(12'007, 2);
  std::vector<double> table;
  std::vector<Numbers> rows(noise.rows, Numbers(terms));
  Oracle oracle(terms);
  for (std::size_t i = 0; i < noise.rows; ++i) {
    const auto level = (i + static_cast<std::size_t>(noise.first[i])) % levels;
    table.insert(table.end(), {noise.at(i, 0), static_cast<double>(level), noise.at(i, 1)});
    rows[i][0] = rows[i][level] = 1;
    rows[i][levels + level] = noise.at(i, 0);
    oracle.add(rows[i], noise.at(i, 1));
  }
  std::vector<std::string> labels;
  while (labels.size() < levels) labels.push_back(std::to_string(100 + labels.size()));
  ArraySource source({{array_of(table, 3)}, {}, noise.rows}, 2, false);
  const Solution solution =
      solve_design(std::make_shared<TermSums>(accumulate_terms(source, {{{}, {0}}, {{0}, {0}}},
                                                               {std::make_shared<Codes>(labels, 0)},
                                                               Missing::drop, three_threads)),
                   Design({{{}, {{0, true}}}, {{0}, {{0, false}}}}, {indices(levels)}, true), 0,
                   Detail::covariance, {}, 2);

  source.rewind();
  std::vector<double> influence(2 * noise.rows);
  write_influence(solution, source, influence.data(), three_threads);
  check(is_near(influence.end()[-2], Oracle::inner(rows.back(), oracle.solve(rows.back()))),
        "leverage beside many levels");

  Numbers last(terms);
  last.back() = 1;
  const Numbers pull = oracle.solve(last);
  const Numbers params = oracle.params();
  Numbers windows(noise.rows + lags);
  for (std::size_t i = 0; i < noise.rows; ++i) {
    const long double score =
        Oracle::inner(pull, rows[i]) * (noise.at(i, 1) - Oracle::inner(params, rows[i]));
    for (std::size_t j = 0; j <= lags; ++j) windows[i + j] += score;
  }
  source.rewind();
  const auto middle =
      sandwiches_of(solution, {0, std::vector{lags}}, source, three_threads)[0].middle;
  const auto root = [&](std::size_t i) {
    return solution.orthonormal_unshifted[0][(i + 1) * terms - 1];
  };
  double robust = 0;
  double classical = 0;
  for (std::size_t a = 0; a < terms; ++a) {
    classical += root(a) * root(a);
    for (std::size_t b = 0; b < terms; ++b)
      robust += root(a) * middle.entries[a * terms + b].hi * root(b);
  }
  check(is_near(robust / classical * std::exp2(2 * solution.outcomes[0].exponent),
                Oracle::inner(windows, windows) / (lags + 1) / pull.back()),
        "Newey-West errors beside many levels");
}

/// Some clusters start with a whole row, some outgrow their lists, and most keep them.
void clusters_list_their_levels() {
  constexpr std::uint32_t width = 60;
  constexpr std::uint32_t clusters = 1100;
  const ScorePlaces places(Design({{{0}, {}}, {{}, {{0, true}}}}, {indices(width - 1)}, true));
  const Noise noise(3001, 2);
  std::vector<std::uint32_t> ids;
  std::vector<SparseScore> sparse;
  std::vector<Numbers> sums(clusters, Numbers(width));
  for (std::uint32_t i = 0; i < noise.rows; ++i) {
    Numbers& own = sums[ids.emplace_back(i < 2 * clusters ? i % clusters : i % 50)];
    sparse.push_back({i, 2 + i * i % (width - 2), noise.weights[i]});
    own[sparse.back().place] += noise.weights[i];
    for (std::size_t j = 0; j < 2; ++j) own[j] += noise.at(i, j);
  }
  ClusterSums found(places, std::size_t{10} * width);
  found.add(noise.values.data(), sparse, ids, clusters);
  Matrix products = Matrix::zeros(width, width);
  found.add_products_to(products, 1, three_threads);
  bool are_right = true;
  for (std::size_t a = 0; a < 4; ++a) {
    for (std::size_t b = 0; b < width; ++b) {
      long double truth = 0;
      for (const Numbers& own : sums) truth += own[a] * own[b];
      are_right = are_right && is_near(products.at(a, b).hi, truth);
    }
  }
  check(are_right, "clusters with lists");
}

void a_redundant_predictor_is_summed_again() {
  Noise noise(1003, 18);
  for (std::size_t i = 0; i < noise.rows; ++i)
    noise.values[i * 18 + 16] = noise.at(i, 2) - noise.at(i, 9);
  ArraySource source({{array_of(noise.values, 18)}, {}, noise.rows}, 17, false);
  const Solution solution = solved(source);
  check(solution.moments->is_rounded && std::isnan(solution.params[17]) &&
            are_near(solution.params.data(), noise.oracle(16, 17).params()),
        "a redundant predictor");
}

void windows_follow_groups_and_times() {
  const Noise noise(3001, 3);
  std::vector<double> times(noise.rows);
  for (std::size_t i = 1; i < noise.rows; ++i) times[i] = times[i - 1] + noise.second[i];
  for (const Reach reach : {Reach{40}, Reach{700, 0, true}, Reach{0, 25}, Reach{0, 300, true}}) {
    ArraySource source({{array_of(noise.values, 3), array_of(noise.weights)},
                        {{array_of(noise.first), {}, {}}, {array_of(times), {}, {}}},
                        noise.rows},
                       2, true);
    MemberPlan plan(source.layout(), {});
    const std::size_t size = plan.result_layout().size;
    std::vector<double> results(noise.rows * size);
    std::size_t filled = 0;
    const auto room = [&](std::size_t count) {
      return &results[((filled += count) - count) * size];
    };
    MemberCounts counts(plan, 0);
    fit_rolling(plan, source, {reach, {1, true, 0}, Missing::drop}, {room, {}}, counts,
                three_threads);
    for (std::size_t last = 200; last < noise.rows; last += 400) {
      Oracle oracle(3);
      for (std::size_t i = last + 1, earlier = 0; i-- > 0;) {
        if (noise.first[i] != noise.first[last]) continue;
        const double age = reach.is_timed ? times[last] - times[i] : static_cast<double>(earlier++);
        if (reach.window > 0 && age >= static_cast<double>(reach.window)) break;
        oracle.add(noise.terms(i, 2), noise.at(i, 2),
                   noise.weights[i] * (reach.halflife > 0 ? std::exp2(-age / reach.halflife) : 1));
      }
      check(are_near(&results[last * size + ResultLayout::params], oracle.params()), "windows");
    }
  }
}

void shuffled_groups_get_their_lines() {
  Noise noise(150'001, 2);
  for (std::size_t i = 0; i < noise.values.size(); i += 101) noise.values[i] *= 1e-12;
  ArraySource source({{array_of(noise.values, 2)}, {{array_of(noise.first), {}, {}}}, noise.rows},
                     1, false);
  GroupTable table({}, 1);
  table.add(source, Missing::drop, nullptr, three_threads);
  table.finish(three_threads);
  ShardWorker worker(table.plan());
  table.for_each_group([&](std::uint64_t word, std::size_t group) {
    Oracle oracle(2);
    for (std::size_t i = 0; i < noise.rows; ++i) {
      if (noise.first[i] == static_cast<double>(word))
        oracle.add(noise.terms(i, 1), noise.at(i, 1));
    }
    const Solution line = solve(std::make_shared<Moments>(table.moments_of(group, worker)), {},
                                Detail::coefficients, {});
    check(are_near(line.params.data(), oracle.params()) && is_near(rss_of(line), oracle.rss()),
          "a line per group");
  });
  check(table.size() == 7, "the groups of the lines");
}

void searches_meet_their_definitions() {
  constexpr std::size_t columns = 6;
  const Noise noise(120, columns + 1);
  ArraySource source({{array_of(noise.values, columns + 1)}, {}, noise.rows}, columns, false);
  const Moments moments = accumulate(source, 1, Missing::drop, {});
  const Gram gram(moments, true);
  SearchProgress progress = 0;
  /// Each term's mean product with the residuals, and then their sum of squares.
  const auto pulls_of = [&](const Slopes& slopes) {
    const std::vector<double> params = gram.params(slopes);
    Numbers pulls(columns + 2);
    for (std::size_t i = 0; i < noise.rows; ++i) {
      const Numbers row = noise.terms(i, columns);
      const long double residual =
          noise.at(i, columns) - Oracle::inner(row, {params.begin(), params.end()});
      for (std::size_t t = 0; t <= columns; ++t) pulls[t] += residual * row[t] / noise.rows;
      pulls.back() += residual * residual;
    }
    return pulls;
  };

  const std::vector<double> alphas{0.05, 0.01, 0.001};
  const auto path = lasso_path(gram, {1, false, false}, alphas, progress);
  for (std::size_t a = 0; a < alphas.size(); ++a) {
    const Numbers pulls = pulls_of(path[a]);
    for (std::size_t j = 0; j < columns; ++j) {
      const double slope = path[a][j].hi;
      check(slope == 0 ? std::abs(pulls[1 + j]) <= alphas[a]
                       : is_near(std::copysign(alphas[a], slope), pulls[1 + j]),
            "the lasso's optimality");
    }
  }

  Numbers least(columns + 1, HUGE_VAL);
  for (unsigned subset = 1; subset < 1U << columns; ++subset) {
    Oracle oracle(1 + std::popcount(subset));
    for (std::size_t i = 0; i < noise.rows; ++i) {
      Numbers row{1};
      for (std::size_t j = 0; j < columns; ++j) {
        if (subset >> j & 1U) row.push_back(noise.at(i, j));
      }
      oracle.add(row, noise.at(i, columns));
    }
    least[std::popcount(subset)] = std::min(least[std::popcount(subset)], oracle.rss());
  }
  const auto best = best_subsets(gram, columns, progress);
  for (std::size_t size = 1; size <= columns; ++size)
    check(is_near(static_cast<double>(pulls_of(best[size - 1]).back()), least[size]), "subsets");
}

}  // namespace

void test_models_on_noisy_data() {
  struct Shape {
    std::size_t rows, predictors, targets;
  };
  for (const Shape shape :
       {Shape{67, 1, 17}, {531, 6, 270}, {199, 16, 1}, {385, 18, 131}, {12'005, 21, 1}}) {
    const Noise noise(shape.rows, shape.predictors + shape.targets);
    stored_floats_are_read_in_any_layout<double>(noise, shape.predictors);
    stored_floats_are_read_in_any_layout<float>(noise, shape.predictors);
  }
  errors_of_many_terms_are_found_in_float64();
  tallies_are_filtered_saved_decayed_and_added();
  panels_are_saved_decayed_and_instrumented();
  a_spooled_pass_gives_clustered_errors();
  many_levels_get_leverage_and_newey_west_errors();
  clusters_list_their_levels();
  a_redundant_predictor_is_summed_again();
  windows_follow_groups_and_times();
  shuffled_groups_get_their_lines();
  searches_meet_their_definitions();
}

}  // namespace sigmafit
