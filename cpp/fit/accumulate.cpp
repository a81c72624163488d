#include "fit/accumulate.hpp"

#include <utility>

#include "fit/close_fit.hpp"

namespace sigmafit {
namespace {

/// Nothing if the first rows already prove unsound, as the rest then mostly would.
std::optional<Moments> sum_rounded(Source& source, Missing missing, const Schedule& schedule) {
  struct Hopeless : std::exception {};
  const std::size_t trial_rows = 16 * (source.layout().predictors + 1);
  bool is_on_trial = true;
  MomentsSink sink(source.layout(), 1, missing, schedule, Precision::rounded);
  sink.watch = [&, all_rows = source.rows().value_or(0)](const Moments& so_far) {
    const std::uint64_t rows = so_far.cohorts[0].sums.rows;
    if (rows < trial_rows || 4 * rows > all_rows || !std::exchange(is_on_trial, false)) return;
    if (!find_close_fits(so_far, false, {schedule.threads, {}})) throw Hopeless();
  };
  try {
    drive(source, sink, schedule);
  } catch (const Hopeless&) {
    return std::nullopt;
  }
  return sink.take();
}

/// Nothing unless they keep the promise of accuracy.
std::optional<Moments> sound_rounded_sums(Source& source, Missing missing,
                                          const Schedule& schedule) {
  std::optional<Moments> moments = sum_rounded(source, missing, schedule);
  if (!moments) return std::nullopt;
  // Rows are dropped jointly for correlations, which have no residuals.
  const auto fits = find_close_fits(*moments, missing != Missing::drop_jointly, schedule);
  if (!fits || !resum_close_fits(*fits, source, schedule, *moments)) return std::nullopt;
  return moments;
}

}  // namespace

// With few rows the sums would mostly be found wanting, and judging them costs too much.
bool is_worth_rounding(const Source& source, std::size_t degree) {
  const std::size_t terms = source.layout().predictors + 1;
  return degree == 1 && terms > narrow_terms && source.is_in_memory() &&
         source.rows().value_or(0) >= 2 * terms;
}

Moments accumulate(Source& source, std::size_t degree, Missing missing, const Schedule& schedule) {
  if (is_worth_rounding(source, degree)) {
    if (auto moments = sound_rounded_sums(source, missing, schedule)) {
      moments->is_rounded = true;
      return std::move(*moments);
    }
    source.rewind();
  }
  MomentsSink sink(source.layout(), degree, missing, schedule);
  if (const auto rows = source.rows(); rows && *rows < fewest_rows_to_share) {
    const std::size_t worth = (*rows + 100) * sink.products_per_row() / (8 * thread_products);
    if (worth > 1) sink.threads_per_block = std::min(worth, schedule.most_threads());
  }
  drive(source, sink, schedule);
  Moments moments = sink.take();
  moments.types = source.final_layout().types;
  return moments;
}

}  // namespace sigmafit
