// Solves and evaluates many small members, one per lane.
#pragma once

#include "kernels/members/sums.hpp"
#include "kernels/solve/solver.hpp"
#include "kernels/sums/predict.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// Without its sums, and the places for its results.
template <class T>
SolveJob<T> member_job(const MemberModel& model) {
  SolveJob<T> job{};
  job.basis = model.basis;
  job.types = model.types;
  job.sums.targets = 1;
  job.degree = model.degree;
  job.intercept = model.intercept;
  job.ridge = model.ridge;
  job.heartbeat = model.heartbeat;
  return job;
}

template <class T>
void solve_record(const MemberModel& model, SumsRecord<const T> record, T* result,
                  void* workspace) {
  const ResultLayout layout(model);
  SolveJob<T> job = member_job<T>(model);
  job.sums = record.view(*model.basis);
  job.rows = record.rows();
  job.outcomes = reinterpret_cast<Outcome<T>*>(result + ResultLayout::outcome);
  job.params = result + ResultLayout::params;
  job.errors = model.needs_errors ? result + layout.errors : nullptr;
  for (std::size_t t = 0; !job.errors && t < layout.terms; ++t)
    result[layout.errors + t] = T{} + __builtin_nan("");
  job.shifted = reinterpret_cast<Pair<T>*>(result + layout.shifted);
  job.probe = result + layout.probe;
  if (any(record.rows() >= model.min_rows)) solve(job, workspace);
  layout.describe(result, *model.basis, job.sums, 0, record.rows(), record.dropped());
  layout.undefine(result, record.rows() < model.min_rows);
}

inline void solve_member(const MemberModel& model, const double* record, double* result,
                         void* workspace) {
  solve_record<double>(model, {record}, result, workspace);
}

inline std::size_t wide_member_bytes(const MemberModel& model) {
  const ResultLayout layout(model);
  SolveJob<double> job = member_job<double>(model);
  job.rows = static_cast<double>(layout.terms) / 2;  // the most for which ridge needs more room
  return greater(Solver<double>::workspace_bytes(job),
                 (layout.size + lanes + 2 * model.basis->term_count) * sizeof(Vec));
}

class MemberSolver {
 public:
  MemberSolver(Arena& arena, const MemberModel& model)
      : model_(model),
        size_(ResultLayout(model).size),
        result_(arena.take<Vec>(size_)),
        workspace_(arena.take<Vec>(
            Solver<Vec>::workspace_bytes(member_job<Vec>(model)) / sizeof(Vec) + 1)) {}

  /// Writes those results that are not null.
  void solve_into(SumsRecord<const Vec> record, double* const* results, std::size_t members) {
    solve_record(model_, record, result_, workspace_);
    store_records(results, members, result_, size_);
  }

 private:
  const MemberModel& model_;
  std::size_t size_;
  Vec* result_;
  Vec* workspace_;
};

inline void solve_members(const MemberModel& model, const double* const* records,
                          double* const* results, std::size_t count, void* workspace) {
  Arena arena(workspace);
  MemberSolver solver(arena, model);
  const std::size_t size = SumsRecord<Vec>::size(*model.basis);
  Vec* const record = arena.take<Vec>(size + lanes);
  for (std::size_t first = 0; first < count; first += lanes) {
    const std::size_t members = lesser(lanes, count - first);
    load_records(record, records + first, members, size);
    solver.solve_into({record}, results + first, members);
  }
}

inline std::size_t predict_members(const MemberModel& model, const Column* predictors,
                                   Column observed, const double* const* results, std::size_t rows,
                                   double* output, void* workspace) {
  const Monomials& basis = *model.basis;
  const ResultLayout layout(model);
  Arena arena(workspace);
  const std::size_t size = layout.size - layout.shifted;
  Vec* const models = arena.take<Vec>(size + lanes);
  auto* const terms = arena.take<VecPair>(basis.term_count);
  const auto* const coefficients = reinterpret_cast<const VecPair*>(models);
  const auto scaling_of = [&](std::size_t column) {
    const Vec* scaling = models + (layout.scalings - layout.shifted) + layout.scaling_size * column;
    return ScalingOf<Vec>{VecPair{scaling[0], scaling[1]}, VecPair{}, VecPair{}, scaling[2]};
  };
  const double divisor = model.types[basis.predictors].ticks();
  const Vec* const probe = models + (layout.probe - layout.shifted);
  const double slack = probe_slack(model.types, basis.predictors);
  std::size_t failures = 0;

  for (std::size_t row = 0; row < rows; row += lanes) {
    const std::size_t count = lesser(lanes, rows - row);
    const auto exists = [&](std::size_t lane) { return lane < count && results[row + lane]; };
    gather_lanes(
        models, size,
        [&](std::size_t lane) {
          return exists(lane) ? results[row + lane] + layout.shifted : output;
        },
        [&](std::size_t lane) { return exists(lane) ? size : 0; }, __builtin_nan(""));
    const auto values_of = [&](Column x) SIGMAFIT_LAMBDA {
      return VecPair{load(x.hi + row, count, 0), x.lo ? load(x.lo + row, count, 0) : Vec{}};
    };
    VecPair sum = coefficients[0];
    for (std::size_t v = 0; v < basis.predictors; ++v) {
      const VecPair value = values_of(predictors[v]);
      terms[1 + v] = locate(scaling_of(v), value);
      sum.hi += value.hi * 0;  // a missing predictor counts even if its coefficient does not
    }
    for (std::size_t t = 1; t < layout.terms; ++t) {
      const auto [parent, v] = basis.terms[t];
      if (parent != 0) terms[t] = loose_product(terms[parent], terms[1 + v]);
      add_term(sum, coefficients[t], zero_if(coefficients[t].hi == 0, terms[t]));
    }
    const ScalingOf<Vec> target = scaling_of(basis.predictors);
    sum = scaled(sum, power_of_two(target.exponent));
    store(output + row, count,
          observed.hi ? rounded_sum(difference(values_of(observed), target.origin), -sum, divisor)
                      : rounded_sum(target.origin, sum, divisor));
    const Vec marks = probe_lanes(
        layout.terms, slack, [&](std::size_t t) { return probe[t]; },
        [&](std::size_t t) { return terms[t].hi; });
    failures += count_nans(marks, count);
  }
  return failures;
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
