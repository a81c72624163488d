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

/// A window is a suffix plus a prefix, and sums are never subtracted: otherwise one spike would
/// ruin every later window.
class Roller {
 public:
  Roller(Arena& arena, const MemberModel& model, std::size_t steps)
      : basis_(*model.basis),
        size_(SumsRecord<Vec>::size(basis_)),
        solver_(arena, model),
        rows_(arena, basis_, steps),
        suffixes_(arena.take<Vec>(steps * size_ + lanes)),
        prefix_(arena.take<Vec>(size_ + lanes)),
        spare_(arena.take<Vec>(size_)),
        scratch_(arena.take<Vec>(2 * basis_.term_count)) {}

  void run(const RollJob& job, std::size_t first) {
    const std::size_t members = lesser(lanes, job.entering.count - first);
    rows_.gather(job.leaving, first);
    const bool has_suffixes = rows_.steps > 0;
    load_records(has_suffixes ? suffix(job.steps - 1) : prefix_, job.cores + first, members, size_);
    if (has_suffixes) {
      // Rows that would lie before the input's start are left off the front.
      rows_.align_to_end(job.steps - 1);
      for (std::size_t i = job.steps - 1; i-- > 0;) {
        copy(suffix(i), suffix(i + 1));
        add_row(suffix(i), i);
      }
      for (std::size_t k = 0; k < size_; ++k) prefix_[k] = Vec{};
    }

    rows_.gather(job.entering, first);
    for (std::size_t i = 0; i < rows_.steps; ++i) {
      add_row(prefix_, i);
      if (has_suffixes) {
        copy(spare_, prefix_);
        merge_records(basis_, suffix(i), spare_, scratch_);
      }
      double* results[lanes] = {};
      for (std::size_t m = 0; m < members; ++m) {
        if (i >= job.entering.lengths[first + m]) continue;
        results[m] = job.results + (job.entering.starts[first + m] + i) * job.result_stride;
      }
      solver_.solve_into({has_suffixes ? suffix(i) : prefix_}, results, members);
    }
  }

 private:
  [[nodiscard]] Vec* suffix(std::size_t i) const { return suffixes_ + i * size_; }

  void copy(Vec* to, const Vec* from) const {
    for (std::size_t k = 0; k < size_; ++k) to[k] = from[k];
  }

  void add_row(Vec* record, std::size_t i) {
    rows_.record_of(basis_, i, {spare_});
    // One row's sums are 0 in any unit, and taking the record's saves rescaling them.
    const SumsRecord<Vec> sums{record};
    for (std::size_t j = 0; j <= basis_.predictors; ++j) {
      Vec& exponent = SumsRecord<Vec>{spare_}.view(basis_).frames[j].exponent;
      exponent = sums.rows() > 0 ? sums.view(basis_).frames[j].exponent : exponent;
    }
    merge_records(basis_, record, spare_, scratch_);
  }

  const Monomials& basis_;
  std::size_t size_;
  MemberSolver solver_;
  LaneRows rows_;
  Vec *suffixes_, *prefix_, *spare_, *scratch_;
};

inline void roll(const MemberModel& model, const RollJob& job, void* workspace) {
  Arena arena(workspace);
  Roller roller(arena, model, job.steps);
  for (std::size_t first = 0; first < job.entering.count; first += lanes) roller.run(job, first);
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

inline std::size_t member_bytes(const MemberModel& model, std::size_t rows, std::size_t steps) {
  Arena summing(nullptr);
  const MemberSummer summer(summing, *model.basis, rows);
  Arena rolling(nullptr);  // which covers solving and predicting too
  const Roller roller(rolling, model, steps + 2);
  return greater(summing.used(), rolling.used());
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
