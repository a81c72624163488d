// Solves and evaluates many small members, one per lane.
#pragma once

#include "kernels/member_sums.hpp"
#include "kernels/predict.hpp"
#include "solve/solver.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

class MemberSolver {
 public:
  MemberSolver(Arena& arena, const MemberModel& model)
      : model_(model),
        layout_(model),
        result_(arena.take<Vec>(layout_.size)),
        job_(job_for(model)),
        workspace_(arena.take<Vec>(Solver<Vec>::workspace_bytes(job_) / sizeof(Vec) + 1)) {}

  /// Writes those results that are not null.
  void solve_into(SumsRecord<const Vec> record, double* const* results, std::size_t members) {
    job_.sums = record.view(*model_.basis);
    job_.rows = record.rows();
    job_.outcomes = reinterpret_cast<Outcome<Vec>*>(result_ + ResultLayout::outcome);
    job_.params = result_ + ResultLayout::params;
    job_.errors = result_ + layout_.errors;
    job_.shifted = reinterpret_cast<VecPair*>(result_ + layout_.shifted);
    solve(job_, workspace_);
    layout_.describe(result_, *model_.basis, job_.sums, 0, record.rows(), record.dropped());
    layout_.undefine(result_, record.rows() < model_.min_rows);
    store_records(results, members, result_, layout_.size);
  }

 private:
  static SolveJob<Vec> job_for(const MemberModel& model) {
    SolveJob<Vec> job{};
    job.basis = model.basis;
    job.types = model.types;
    job.sums.targets = 1;
    job.degree = model.degree;
    job.intercept = model.intercept;
    job.ridge = model.ridge;
    return job;
  }

  const MemberModel& model_;
  ResultLayout layout_;
  Vec* result_;
  SolveJob<Vec> job_;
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

inline void predict_members(const MemberModel& model, const Column* predictors,
                            const double* const* results, std::size_t rows, double* output,
                            void* workspace) {
  const Monomials& basis = *model.basis;
  const ResultLayout layout(model);
  Arena arena(workspace);
  const std::size_t size = layout.size - layout.shifted;
  Vec* const models = arena.take<Vec>(size + lanes);
  auto* const terms = arena.take<VecPair>(basis.term_count);
  const auto* const coefficients = reinterpret_cast<const VecPair*>(models);
  const auto frame_of = [&](std::size_t column) {
    const Vec* frame = models + (layout.frames - layout.shifted) + layout.frame_size * column;
    return FrameOf<Vec>{VecPair{frame[0], frame[1]}, VecPair{}, VecPair{}, frame[2]};
  };
  const double divisor = model.types[basis.predictors].is_time() ? nanoseconds_per_second : 1;

  for (std::size_t row = 0; row < rows; row += lanes) {
    const std::size_t count = lesser(lanes, rows - row);
    const auto exists = [&](std::size_t lane) { return lane < count && results[row + lane]; };
    gather_lanes(
        models, size,
        [&](std::size_t lane) {
          return exists(lane) ? results[row + lane] + layout.shifted : output;
        },
        [&](std::size_t lane) { return exists(lane) ? size : 0; }, __builtin_nan(""));
    VecPair sum = coefficients[0];
    for (std::size_t v = 0; v < basis.predictors; ++v) {
      const Column x = predictors[v];
      const VecPair value{load(x.hi + row, count, 0), x.lo ? load(x.lo + row, count, 0) : Vec{}};
      terms[1 + v] = locate(frame_of(v), value);
      sum.hi += value.hi * 0;  // a missing predictor counts even if its coefficient does not
    }
    for (std::size_t t = 1; t < layout.terms; ++t) {
      const auto [parent, v] = basis.terms[t];
      if (parent != 0) terms[t] = loose_product(terms[parent], terms[1 + v]);
      add_term(sum, coefficients[t], zero_if(coefficients[t].hi == 0, terms[t]));
    }
    const FrameOf<Vec> target = frame_of(basis.predictors);
    store(output + row, count,
          rounded_sum(target.origin, scaled(sum, power_of_two(target.exponent)), divisor));
  }
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
