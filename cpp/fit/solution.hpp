// The fits of all targets of a Moments.
#pragma once

#include <memory>
#include <vector>

#include "moments/moments.hpp"
#include "pass/driver.hpp"

namespace sigmafit {

struct Model {
  std::size_t degree = 1;
  bool intercept = true;
  double ridge = 0;
  bool least_norm = false;  ///< see SolveJob
};

/// No target has a usable row.
struct NoRows : Fault {
  explicit NoRows(std::uint64_t dropped) : dropped(dropped) {}

  std::uint64_t dropped;
};

/// An iteration could not reach the promised precision.
struct NoConvergence : Fault {};

struct DesignFit;
struct PanelFit;

/// Arrays run over targets and then terms, and the constant is always among the terms.
struct Solution {
  std::shared_ptr<const Moments> moments;
  std::shared_ptr<const DesignFit> design;  ///< if there is one, the terms are its columns
  std::shared_ptr<const PanelFit> panel;
  Model model;
  bool is_final = false;  ///< whether it has all the detail that it can have
  std::size_t terms = 0;
  std::vector<Outcome<double>> outcomes;
  std::vector<double> params;
  std::vector<DD> shifted;
  std::vector<double> probes;  ///< per cohort and term; see kernels/solve/alias_probe.hpp
  // Only on request, since they take as long again. See SolveJob.
  std::vector<double> errors;
  std::vector<std::vector<DD>> orthonormal;                ///< per cohort
  std::vector<std::vector<double>> orthonormal_unshifted;  ///< per cohort
};

/// From a solution for each target, one with a cohort for each. The result holds no moments.
Solution joined(std::vector<Solution> parts, const Model& model);

/// Whether a cohort's sums of degree 1 from rounded products keep the promise of accuracy, without
/// some predictors.
struct Verdict {
  Soundness soundness = Soundness::sound;
  std::vector<std::uint32_t> dependent;  ///< those predictors, in order
  double margin = 0;                     ///< that the least eigenvalue had to pass
};

std::vector<Verdict> judge_cohorts(const Moments& moments, std::size_t most_dependent,
                                   const Schedule& schedule);

/// The worst verdict, with all predictors.
Soundness judge(const Moments& moments, const Schedule& schedule);

enum class Detail : std::uint8_t { coefficients, errors, covariance };

/// A target without rows gets NaN. Throws NoRows, and std::invalid_argument if the moments' degree
/// is below the model's.
Solution solve(std::shared_ptr<const Moments> moments, const Model& model, Detail detail,
               const Schedule& schedule);

/// For the sums of one cohort, which may have no rows. The result holds no moments.
Solution solve_sums(const Sums& sums, std::span<const ColumnType> types, const Model& model,
                    std::span<const Handover> handovers, Detail detail);

}  // namespace sigmafit
