// Ridge at a cost that follows the rank, and its limit, the solution of least norm.
//
// Let A hold the coordinates of the terms, in the caller's units, along the r independent columns,
// and c those of a target. The coefficients are the first part of the shortest x for which
// [A, sqrt(ridge) I] x = c. The r rows are made orthonormal by modified Gram-Schmidt, and x is
// gathered from the last row to the first, which makes up for their loss of orthogonality (Bjorck).
#pragma once

#include "kernels/solve/elimination.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

class LeastNorm {
 public:
  static bool suits(const SolveJob<double>& job) {
    const std::size_t terms = job.basis->below_degree[job.degree + 1];
    if (job.ridge == 0) return job.least_norm;
    return terms > narrow_terms && 2 * job.rows <= static_cast<double>(terms);
  }

  LeastNorm(Arena& arena, const ShiftedTerms<double>& terms, const SolveJob<double>& job)
      : terms_(terms),
        job_(job),
        capacity_(suits(job) ? most_columns(terms.count, job.rows) : 0),
        stride_(terms.count + capacity_),
        rows_(arena.take<DD>(capacity_ * stride_)),
        triangle_(arena.take<DD>(capacity_ * capacity_)),
        units_(arena.take<DD>(terms.count)),
        coordinates_(arena.take<DD>(terms.count)),
        solution_(arena.take<DD>(stride_)) {}

  /// Returns whether the rows are well enough conditioned to keep the promised digits.
  bool factor(const Elimination<double>& elimination) {
    count_ = elimination.design.size();
    fill_rows(elimination);
    const bool is_in_range = to_callers_units();
    double longest = 0;
    double shortest = __builtin_inf();
    for (std::size_t i = 1; i < count_; ++i) {
      longest = greater(longest, dot(row(i), row(i), stride_).hi);
      for (std::size_t k = 1; k < i; ++k) {
        at(i, k) = dot(row(i), row(k), terms_.count + k + 1);
        add_multiple(row(i), row(k), -at(i, k), terms_.count + k + 1);
      }
      const DD square = dot(row(i), row(i), stride_);
      shortest = lesser(shortest, square.hi);
      at(i, i) = square.hi > 0x1p-900 ? inverse_sqrt(square) : DD{};
      for (std::size_t j = 0; j < stride_; ++j) row(i)[j] = row(i)[j] * at(i, i);
      job_.beat();
    }
    return is_in_range && shortest > 0x1p-100 * longest;
  }

  /// Writes a target's shifted coefficients, and returns its residual sum of squares.
  DD fit(const Elimination<double>& elimination, std::size_t k, DD* coefficients) {
    const DD unexplained = elimination.design.target(k, coordinates_);
    const DD least_residual = unexplained - elimination.factor.forward(coordinates_);

    const DD* const cross = job_.sums.values + terms_.basis.target_offset(k);
    const DD zero =
        job_.intercept ? DD{} : locate_zero(job_.sums.scalings[terms_.basis.predictors + k]);
    find_coordinates(elimination, [&](std::size_t t) {
      return add_product(cross[t], -zero, terms_.gram(t, 0));
    });
    for (std::size_t i = 1; i < count_; ++i)
      coordinates_[i] = (coordinates_[i] - dot(&at(i, 1), coordinates_ + 1, i - 1)) * at(i, i);
    for (std::size_t j = 0; j < stride_; ++j) solution_[j] = DD{};
    for (std::size_t i = count_; i-- > 1;)
      add_multiple(solution_, row(i), coordinates_[i] - dot(row(i), solution_, stride_), stride_);

    coefficients[0] = zero;
    for (std::size_t t = 1; t < terms_.count; ++t) coefficients[t] = solution_[t] * units_[t];
    for (std::size_t v = 0; v < terms_.basis.predictors; ++v) {
      terms_.basis.for_shifting_coefficients(v, job_.degree, [&](std::size_t from, std::size_t to) {
        coefficients[to] = add_product(coefficients[to], -terms_.zero(v), coefficients[from]);
      });
    }
    if (job_.intercept) {
      const DD* const sums = job_.sums.values;
      coefficients[0] = (cross[0] - dot(sums + 1, coefficients + 1, terms_.count - 1)) / sums[0];
    }
    const DD* const misfits = solution_ + terms_.count;
    const bool interpolates = elimination.rank >= job_.rows;
    return add_product(zero_if(interpolates, least_residual), penalty_ * penalty_,
                       dot(misfits, misfits, count_));
  }

 private:
  [[nodiscard]] DD* row(std::size_t i) const { return rows_ + i * stride_; }
  [[nodiscard]] DD& at(std::size_t i, std::size_t k) const { return triangle_[i * capacity_ + k]; }

  /// Of the column whose product with shifted term t is product_with(t).
  template <class Product>
  void find_coordinates(const Elimination<double>& elimination, Product product_with) {
    for (std::size_t i = 0; i < count_; ++i)
      coordinates_[i] = product_with(elimination.design.term(i));
    elimination.design.along_columns(coordinates_);
    elimination.factor.forward(coordinates_);
  }

  /// Row 0 belongs to the constant, which is free or absent, and is never used.
  void fill_rows(const Elimination<double>& elimination) {
    for (std::size_t t = 0; t < terms_.count; ++t) {
      find_coordinates(elimination, [&](std::size_t kept) { return terms_.gram(kept, t); });
      for (std::size_t i = 1; i < count_; ++i)
        row(i)[t] = zero_if(t == 0 && job_.intercept, coordinates_[i]);
      job_.beat();
    }
    for (std::size_t v = 0; v < terms_.basis.predictors; ++v) {
      terms_.basis.for_shifting_sums(v, job_.degree, [&](std::size_t to, std::size_t from) {
        for (std::size_t i = 1; i < count_; ++i)
          row(i)[to] = add_product(row(i)[to], -terms_.zero(v), row(i)[from]);
      });
    }
  }

  /// Up to one power of two for all, which brings the largest entry near 1.
  bool to_callers_units() {
    double largest = -4000;
    for (std::size_t t = 1; t < terms_.count; ++t) {
      double entry = 0;
      for (std::size_t i = 1; i < count_; ++i) entry = greater(entry, magnitude(row(i)[t].hi));
      if (entry > 0) largest = greater(largest, exponent_of(entry) - terms_.unit(t).exponent);
    }
    units_[0] = DD{};
    for (std::size_t t = 1; t < terms_.count; ++t) {
      const Unit<double> unit = terms_.unit(t);
      units_[t] = widened(power_of_two(lesser(-unit.exponent - largest, 900.0))) / unit.factor;
    }
    const Unit<double> root = job_.ridge > 0 ? root_of_ridge(job_) : Unit<double>{DD{}, largest};
    penalty_ = scaled(root.factor, power_of_two(lesser(root.exponent - largest, 300.0)));
    for (std::size_t i = 1; i < count_; ++i) {
      for (std::size_t t = 0; t < terms_.count; ++t) row(i)[t] = row(i)[t] * units_[t];
      for (std::size_t j = 0; j < capacity_; ++j)
        row(i)[terms_.count + j] = zero_if(j != i, penalty_);
    }
    return terms_.shrinkage() == 1 && (count_ == 1 || root.exponent - largest <= 300);
  }

  const ShiftedTerms<double>& terms_;
  const SolveJob<double>& job_;
  std::size_t capacity_, stride_, count_ = 0;
  DD* rows_;
  DD* triangle_;  ///< what was taken from each row, and on the diagonal 1 over what was left
  DD* units_;     ///< of each term's entries in the rows
  DD *coordinates_, *solution_;
  DD penalty_{};
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
