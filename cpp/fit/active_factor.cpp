#include "fit/active_factor.hpp"

#include <cmath>

#include "kernels/dispatch.hpp"

namespace sigmafit {

double ActiveFactor::forward(std::span<double> b) const {
  const auto dot = kernel().scores.dot;
  for (std::size_t i = 0; i < rows_.size(); ++i)
    b[i] = (b[i] - dot(rows_[i].data(), b.data(), i)) / rows_[i][i];
  return dot(b.data(), b.data(), b.size());
}

void ActiveFactor::solve(std::span<double> b) const {
  const auto add_multiple = kernel().scores.add_multiple;
  forward(b);
  for (std::size_t i = rows_.size(); i-- > 0;) {
    b[i] /= rows_[i][i];
    add_multiple(b.data(), rows_[i].data(), -b[i], i);
  }
}

void ActiveFactor::append(std::vector<double> coordinates, double pivot) {
  coordinates.push_back(std::sqrt(pivot));
  rows_.push_back(std::move(coordinates));
}

// Each later row then has one entry past its diagonal, which a rotation of two columns takes away.
void ActiveFactor::remove(std::size_t place) {
  rows_.erase(rows_.begin() + static_cast<std::ptrdiff_t>(place));
  std::vector<std::pair<double, double>> rotations;
  for (std::size_t i = place; i < rows_.size(); ++i) {
    double* entry = &rows_[i][place];
    double carried = *entry;
    for (const auto& [cosine, sine] : rotations) {
      const double next = entry[1];
      *entry++ = cosine * carried + sine * next;
      carried = cosine * next - sine * carried;
    }
    *entry = std::hypot(carried, entry[1]);
    rotations.emplace_back(carried / *entry, entry[1] / *entry);
    rows_[i].pop_back();
  }
}

}  // namespace sigmafit
