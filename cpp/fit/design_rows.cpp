#include "fit/design_rows.hpp"

namespace sigmafit {

void DesignRows::read(const Block& block) {
  const Design& design = fit_.design;
  const auto codes = block.columns.subspan(fit_.sums->moments->basis().predictors);
  rows_ = block.rows;
  for (std::size_t t = 0; t < columns_.size(); ++t) {
    const DesignTerm& term = design.terms()[t];
    factors_[t].clear();
    for (const auto v : term.variables) factors_[t].push_back(block.columns[v]);
    if (term.factors.empty()) continue;
    std::int32_t* const columns = columns_[t].reserve(rows_);
    std::fill_n(columns, rows_, static_cast<std::int32_t>(design.first_column(t)));
    std::int32_t stride = 1;
    for (const auto [factor, omits_base] : term.factors) {
      const double* const levels = codes[factor].hi;
      const auto count = static_cast<std::int32_t>(design.levels()[factor].size());
      const std::int32_t skipped = omits_base ? 1 : 0;
      for (std::uint32_t i = 0; i < rows_; ++i) {
        const bool is_known = levels[i] >= 0 && levels[i] < count;
        const std::int32_t place = (is_known ? static_cast<std::int32_t>(levels[i]) : -1) - skipped;
        columns[i] = (place | columns[i]) < 0 ? -1 : columns[i] + stride * place;
      }
      stride *= count - skipped;
    }
  }
}

const std::int32_t* DesignRows::columns_of(std::size_t term) {
  return fit_.design.terms()[term].factors.empty() ? nullptr : columns_[term].reserve(rows_);
}

SparseTerm DesignRows::term_of(std::size_t target, std::size_t term) {
  const WorkingTerm& working = fit_.working[target][term];
  return {factors_[term].data(),
          working.shifts.data(),
          factors_[term].size(),
          working.offset,
          static_cast<std::uint32_t>(fit_.design.first_column(term)),
          columns_of(term)};
}

void DesignRows::multiply(std::size_t target, std::size_t term, const double* factors,
                          double* output) {
  kernel().scores.multiply(term_of(target, term), factors, rows_, output);
}

void DesignRows::write_dense(std::size_t target, const double* factors, double* output,
                             std::size_t stride) {
  std::copy_n(factors, rows_, output);
  for (std::size_t t = 0; t < columns_.size(); ++t) {
    double* const first = output + fit_.design.first_column(t) * stride;
    const std::int32_t* const columns = columns_of(t);
    double* const values = columns ? values_.reserve(rows_) : first;
    multiply(target, t, factors, values);
    if (!columns) continue;
    for (std::size_t j = 0; j < fit_.design.width_of(t); ++j)
      std::fill_n(first + j * stride, rows_, 0.0);
    for (std::size_t i = 0; i < rows_; ++i) {
      if (columns[i] >= 0) output[columns[i] * stride + i] = values[i];
    }
  }
}

void DesignRows::predict(std::size_t target, const Prediction& prediction) {
  const Design& design = fit_.design;
  terms_.clear();
  for (std::size_t t = 0; t < columns_.size(); ++t) {
    const std::size_t first = design.first_column(t);
    const auto own = std::span(prediction.coefficients + first, design.width_of(t));
    if (std::ranges::all_of(own, [](DD coefficient) { return coefficient.hi == 0; })) continue;
    terms_.push_back(term_of(target, t));
  }
  kernel().formula.predict(terms_.data(), terms_.size(), rows_, prediction);
}

void DesignRows::add_quadratic(std::size_t target, std::span<const DD> matrix, double* sums) {
  terms_.clear();
  for (std::size_t t = 0; t < columns_.size(); ++t) {
    if (fit_.design.width_of(t) > 0) terms_.push_back(term_of(target, t));
  }
  const FormulaKernels& run = kernel().formula;
  run.add_quadratic(
      {terms_.data(), terms_.size(), rows_, matrix.data(), fit_.design.columns(), sums},
      workspace_.reserve(run.quadratic_bytes(terms_.size())));
}

}  // namespace sigmafit
