#include "accumulate.hpp"

#include "close_fit.hpp"
#include "solution.hpp"

namespace sigmafit {
namespace {

Moments sum_with(Precision precision, Source& source, std::size_t degree, Missing missing,
                 const Schedule& schedule) {
  MomentsSink sink(source.layout(), degree, missing, precision);
  drive(source, sink, schedule);
  return sink.take();
}

/// With few rows the sums would mostly be found wanting, and judging them costs too much.
bool is_worth_rounding(const Source& source, std::size_t degree) {
  const std::size_t terms = source.layout().predictors + 1;
  return degree == 1 && terms > narrow_terms && source.can_rewind() &&
         source.rows().value_or(0) >= 4 * terms;
}

}  // namespace

Moments accumulate(Source& source, std::size_t degree, Missing missing, const Schedule& schedule) {
  if (is_worth_rounding(source, degree)) {
    Moments moments = sum_with(Precision::rounded, source, degree, missing, schedule);
    const Verdict verdict = judge(moments, schedule.heartbeat);
    // Rows are dropped jointly for correlations, which have no residuals.
    const bool needs_residuals = missing != Missing::drop_jointly;
    if (verdict <= (needs_residuals ? Verdict::sound : Verdict::close_fit)) return moments;
    source.rewind();
    if (verdict == Verdict::close_fit && can_resum_targets(moments)) {
      return resum_targets(std::move(moments), source, schedule);
    }
  }
  return sum_with(Precision::exact, source, degree, missing, schedule);
}

}  // namespace sigmafit
