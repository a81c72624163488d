// The terms of a model, and which sum each product of two terms needs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/monomials.hpp"

namespace sigmafit {

constexpr std::size_t max_degree = 20;
constexpr std::size_t max_terms = 5000;

/// Builds and owns the tables of a `Monomials`.
class Basis : public Monomials {
 public:
  /// Throws std::invalid_argument outside degrees 1 to `max_degree`, or past `max_terms`.
  static std::shared_ptr<const Basis> of(std::size_t predictors, std::size_t degree);

  /// The number of monomials up to `degree`, or SIZE_MAX if that is out of all proportion.
  static std::size_t count(std::size_t predictors, std::size_t degree);

  Basis(const Basis&) = delete;
  Basis& operator=(const Basis&) = delete;

 private:
  Basis(std::size_t predictor_count, std::size_t highest_degree);

  std::vector<std::size_t> below_degree_;
  std::vector<Term> terms_;
  std::vector<ProductRange> ranges_;
  std::vector<std::uint32_t> times_;
  std::vector<std::uint8_t> powers_;
};

}  // namespace sigmafit
