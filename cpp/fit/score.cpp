#include "fit/score.hpp"

#include <cmath>
#include <stdexcept>

#include "fit/accumulate.hpp"
#include "fit/evaluate.hpp"
#include "moments/describe.hpp"
#include "stages/residuals.hpp"

namespace sigmafit {

Moments residual_moments(const Solution& solution, Source& source, const Schedule& schedule) {
  check_layout(solution, source.layout());
  Residuals residuals(solution.outcomes.size(), products_per_prediction(solution), [&] {
    return [evaluator = std::make_shared<Evaluator>(solution)](const Block& block, double* output,
                                                               std::size_t stride) {
      evaluator->evaluate(block, output, stride);
    };
  });
  StagedSource staged(source, residuals);
  Moments moments = accumulate(staged, 1, Missing::drop, schedule);
  check_layout(solution, source.final_layout());
  return moments;
}

std::vector<Score> scores_of(const Moments& moments) {
  if (moments.basis().predictors != 0 || moments.targets() % 2 != 0) {
    throw std::invalid_argument("these are not the moments of residuals");
  }
  if (!moments.has_rows()) throw NoRows(moments.cohorts[0].sums.dropped);
  std::vector<Score> scores(moments.targets() / 2);
  for (const Cohort& cohort : moments.cohorts) {
    const Description description(moments, cohort);
    for (std::size_t place = 0; place < cohort.targets.size(); ++place) {
      const std::size_t column = cohort.targets[place];
      Score& result = scores[column % scores.size()];
      result.rows = cohort.sums.rows;
      result.dropped = cohort.sums.dropped;
      if (column < scores.size()) {
        result.rms_error = std::hypot(description.mean(place), description.spread(place));
      } else {
        result.spread = description.spread(place);
      }
    }
  }
  return scores;
}

}  // namespace sigmafit
