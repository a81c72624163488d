#include "fit/diagnostics.hpp"

#include <cmath>
#include <stdexcept>

#include "fit/evaluate.hpp"

namespace sigmafit {
namespace {

void check_has_targets(const Solution& solution, const Layout& layout) {
  check_layout(solution, layout);
  if (layout.targets() == 0) throw std::invalid_argument("residuals need the targets");
}

void write_residuals(const Solution& solution, Evaluator& evaluator, const Block& block,
                     double* output, std::size_t stride) {
  evaluator.evaluate(block, output, stride);
  solution.moments->for_each_target([&](std::size_t k, const Sums& sums, std::size_t) {
    const double unit = power_of_two(-solution.outcomes[k].exponent);
    const double weight_unit = power_of_two(-sums.weight_sums.weight_exponent);
    const double common = std::sqrt(weight_unit);
    double* const own = output + k * stride;
    for (std::size_t i = 0; i < block.rows; ++i) {
      const double* const weights = block.weights;
      own[i] = own[i] * unit *
               (!weights ? common : (weights[i] > 0 ? std::sqrt(weights[i] * weight_unit) : NAN));
    }
  });
}

}  // namespace

void write_influence(const Solution& solution, Source& source, const Destination& destination,
                     const Schedule& schedule) {
  check_has_targets(solution, source.layout());
  const std::size_t targets = solution.outcomes.size();
  const std::vector<Uncertainty> uncertainties =
      classical_uncertainties(solution, source.rows(), schedule);
  const auto make_compute = [&] {
    return [&, evaluator = std::make_shared<Evaluator>(solution)](
               const Block& block, double* output, std::size_t stride) {
      const double* const residuals = output + targets * stride;
      write_residuals(solution, *evaluator, block, output + targets * stride, stride);
      for (const Uncertainty& uncertainty : uncertainties) {
        double* const first = output + uncertainty.targets[0] * stride;
        evaluator->leverage(block, uncertainty, first);
        for (auto k = uncertainty.targets.rbegin(); k != uncertainty.targets.rend(); ++k) {
          for (std::size_t i = 0; i < block.rows; ++i)
            output[*k * stride + i] = first[i] + 0 * residuals[*k * stride + i];
        }
      }
    };
  };
  RowSink sink(2 * targets, products_per_prediction(solution) * solution.terms, make_compute,
               destination);
  drive(source, sink, schedule);
}

std::vector<std::array<double, 3>> durbin_watson(const Solution& solution, Source& source,
                                                 const Schedule& schedule) {
  check_has_targets(solution, source.layout());
  struct Running {
    double last = NAN;
    DD steps{}, squares{};
    double rows = 0;
  };
  std::vector<Running> totals(solution.outcomes.size());
  const Destination in_order = RowWriter([&](std::span<const double> rows) {
    for (std::size_t k = 0; k < totals.size(); ++k) {
      double last = totals[k].last;
      double count = totals[k].rows;
      double steps = 0;
      double squares = 0;
      for (std::size_t i = k; i < rows.size(); i += totals.size()) {
        if (std::isnan(rows[i])) continue;
        steps += std::isnan(last) ? 0 : (rows[i] - last) * (rows[i] - last);
        squares += rows[i] * rows[i];
        last = rows[i];
        ++count;
      }
      totals[k] = {last, totals[k].steps + widened(steps), totals[k].squares + widened(squares),
                   count};
    }
  });
  const auto make_compute = [&] {
    return [&, evaluator = std::make_shared<Evaluator>(solution)](
               const Block& block, double* output, std::size_t stride) {
      write_residuals(solution, *evaluator, block, output, stride);
    };
  };
  RowSink sink(totals.size(), products_per_prediction(solution), make_compute, in_order);
  drive(source, sink, schedule);
  std::vector<std::array<double, 3>> sums(totals.size());
  std::ranges::transform(totals, sums.begin(), [](const Running& it) {
    return std::array{it.rows, it.squares.hi, it.steps.hi};
  });
  return sums;
}

}  // namespace sigmafit
