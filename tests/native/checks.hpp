// What the native tests share: counting checks, and an oracle that owes nothing to the core.
#pragma once

#include <cmath>
#include <cstdio>
#include <span>
#include <string>
#include <vector>

#include "sources/array_source.hpp"

namespace sigmafit {

inline int passed = 0;
inline int failed = 0;

inline void check(bool condition, const std::string& behaviour) {
  ++(condition ? passed : failed);
  if (!condition) std::printf("FAILED under %s: %s\n", kernel().name, behaviour.c_str());
}

/// Row by row.
inline Array array_of(const std::vector<double>& values, std::size_t columns = 1) {
  const auto row_stride = static_cast<std::ptrdiff_t>(columns * sizeof(double));
  return {
      {reinterpret_cast<const char*>(values.data()), row_stride, sizeof(double)}, {}, columns, {}};
}

using Numbers = std::vector<long double>;

/// The textbook normal equations on explicit columns, for small and well-conditioned designs.
class Oracle {
 public:
  explicit Oracle(std::size_t terms) : terms_(terms), products_(terms + 1, Numbers(terms + 1)) {}

  void add(Numbers row, long double target, long double weight = 1) {
    row.push_back(target);
    for (std::size_t a = 0; a <= terms_; ++a) {
      for (std::size_t b = 0; row[a] != 0 && b <= terms_; ++b)
        products_[a][b] += weight * row[a] * row[b];
    }
  }

  /// The inverse of the terms' products, times a vector.
  [[nodiscard]] Numbers solve(Numbers side) const {
    std::vector<Numbers> rows = products_;
    side.resize(terms_);
    for (std::size_t k = 0; k < terms_; ++k) {
      for (std::size_t i = 0; i < terms_; ++i) {
        const long double factor = i == k ? 0 : rows[i][k] / rows[k][k];
        for (std::size_t j = k; factor != 0 && j < terms_; ++j) rows[i][j] -= factor * rows[k][j];
        side[i] -= factor * side[k];
      }
    }
    for (std::size_t k = 0; k < terms_; ++k) side[k] /= rows[k][k];
    return side;
  }

  [[nodiscard]] Numbers params() const { return solve(products_.back()); }
  [[nodiscard]] long double rss() const {
    return products_.back().back() - inner(params(), products_.back());
  }

  /// Over the length of `a`.
  static long double inner(const Numbers& a, const Numbers& b) {
    long double sum = 0;
    for (std::size_t i = 0; i < a.size(); ++i) sum += a[i] * b[i];
    return sum;
  }

 private:
  std::size_t terms_;
  std::vector<Numbers> products_;
};

inline bool is_near(double found, long double truth) {
  return std::abs(found - truth) <= 1e-10 * (1e-2 + std::abs(truth));
}

inline bool are_near(const double* found, const Numbers& truth) {
  for (std::size_t i = 0; i < truth.size(); ++i) {
    if (!is_near(found[i], truth[i])) return false;
  }
  return true;
}

/// Those of model_tests.cpp.
void test_models_on_noisy_data();

}  // namespace sigmafit
