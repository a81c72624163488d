// The Cholesky factor L of a matrix that gains and loses rows and columns, in float64.
#pragma once

#include <span>
#include <vector>

namespace sigmafit {

class ActiveFactor {
 public:
  void clear() { rows_.clear(); }

  /// Solves Lx = b in place, and returns x'x.
  double forward(std::span<double> b) const;
  /// Solves LL'x = b in place.
  void solve(std::span<double> b) const;

  /// Given its `forward` coordinates, and the square that they leave.
  void append(std::vector<double> coordinates, double pivot);
  void remove(std::size_t place);

 private:
  std::vector<std::vector<double>> rows_;
};

}  // namespace sigmafit
