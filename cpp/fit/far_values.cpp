#include "fit/far_values.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace sigmafit {
namespace {

/// A float64 whose exponent cannot overflow.
struct Unbounded {
  explicit Unbounded(double value, int more = 0) : mantissa(std::frexp(value, &exponent)) {
    exponent = value == 0 ? INT16_MIN : exponent + more;
  }

  Unbounded operator*(Unbounded other) const {
    return Unbounded(mantissa * other.mantissa, exponent + other.exponent);
  }
  Unbounded operator+(Unbounded other) const {
    const int top = std::max(exponent, other.exponent);
    return Unbounded(
        std::ldexp(mantissa, exponent - top) + std::ldexp(other.mantissa, other.exponent - top),
        top);
  }

  int exponent = 0;
  double mantissa;
};

}  // namespace

double far_value(const FarModel& model, const Block& block, std::size_t row, Column observed) {
  const double target = observed.hi ? observed.hi[row] / model.target.ticks() : 0;
  const auto lacks = [&](Column column) { return !std::isfinite(column.hi[row]); };
  if (!std::isfinite(target) ||
      std::ranges::any_of(block.columns.first(model.basis.predictors), lacks))
    return std::nan("");
  std::vector terms{Unbounded(observed.hi ? -1 : 1)};
  Unbounded sum(target);
  for (std::size_t t = 0; t < model.params.size(); ++t) {
    if (t > 0) {
      const auto [parent, v] = model.basis.terms[t];
      terms.push_back(terms[parent] * Unbounded(block.columns[v].hi[row] / model.types[v].ticks()));
    }
    if (!std::isnan(model.params[t])) sum = sum + terms[t] * Unbounded(model.params[t]);
  }
  return std::ldexp(sum.mantissa, sum.exponent);
}

}  // namespace sigmafit
