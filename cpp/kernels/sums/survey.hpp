// The first look at a block: ranges, rough means, weights, and rows that need attention.
#pragma once

#include "base/vector.hpp"
#include "kernels/sums/entry.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

enum class Pivot : std::uint8_t { zero, one_word, two_words };

template <Pivot From, bool Weighted>
Survey survey_as(Column column, const double* weights, std::size_t rows, DD pivot) {
  // With low words, only the distance from the pivot tells neighbouring values apart.
  constexpr bool has_low = From == Pivot::two_words;
  RunningRange range(splat(has_low ? 0 : column.hi[0]));
  RunningSum sum;
  RunningSum sum_squares;
  // Summing by FMA leaves the adders, which some CPUs have besides, to the range.
  const Vec ones = in_register(splat(1));
  for_each_vector(rows, [&](std::size_t row, std::size_t count) SIGMAFIT_LAMBDA {
    const Vec value = in_register(load(column.hi + row, count, has_low ? pivot.hi : column.hi[0]));
    Vec distance = From == Pivot::zero ? value : value - pivot.hi;
    if constexpr (has_low) distance += load(column.lo + row, count, pivot.lo) - pivot.lo;
    range.add(has_low ? distance : value);
    if (Weighted || count < lanes) {
      const Vec weighted = distance * (Weighted ? load(weights + row, count, 0) : ones_in(count));
      sum.add(weighted);
      sum_squares.add(weighted, distance);
    } else {
      sum.add(distance, ones);
      sum_squares.add(distance, distance);
    }
  });
  const auto bound = [&](double found) { return has_low ? pivot + DD{found, 0} : DD{found, 0}; };
  return {bound(range.least()), bound(range.greatest()), sum_lanes(sum.total()),
          sum_lanes(sum_squares.total())};
}

template <bool Weighted>
Survey survey_with(Column column, const double* weights, std::size_t rows, DD pivot) {
  if (column.lo) return survey_as<Pivot::two_words, Weighted>(column, weights, rows, pivot);
  if (pivot.hi != 0) return survey_as<Pivot::one_word, Weighted>(column, weights, rows, pivot);
  return survey_as<Pivot::zero, Weighted>(column, weights, rows, pivot);
}

inline Survey survey(Column column, const double* weights, std::size_t rows, DD pivot) {
  return (weights ? survey_with<true> : survey_with<false>)(column, weights, rows, pivot);
}

/// The logarithm of a long product of positive numbers: mantissas multiply, exponents add.
class LogOfProduct {
 public:
  /// So many mantissas, each below 2, can be multiplied between calls of `normalize`.
  static constexpr std::size_t capacity = 512;

  SIGMAFIT_INLINE void multiply(Vec factor) {
    const auto subnormal = factor < 0x1p-1022;
    product_ *= take_exponent(subnormal ? factor * 0x1p64 : factor);
    exponents_ -= __builtin_bit_cast(Bits, subnormal) & 64U;
  }

  void normalize() { product_ = take_exponent(product_); }

  [[nodiscard]] Vec by_lane() const {
    Vec logs{};
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      const auto exponent = static_cast<double>(static_cast<std::int64_t>(exponents_[lane]));
      logs[lane] = __builtin_log(product_[lane]) + exponent * __builtin_log(2.0);
    }
    return logs;
  }

 private:
  SIGMAFIT_INLINE Vec take_exponent(Vec v) {
    exponents_ += (to_bits(v) >> 52U) - 1023U;
    return from_bits((to_bits(v) & ((std::uint64_t{1} << 52U) - 1)) | to_bits(splat(1)));
  }

  Vec product_ = splat(1);
  Bits exponents_{};
};

inline WeightTotals scale_weights(const double* weights, std::size_t rows, double greatest,
                                  double scale, double* output) {
  RunningSum sum;
  RunningSum sum_squares;
  LogOfProduct logs;
  constexpr std::size_t stretch = LogOfProduct::capacity * lanes;
  for (std::size_t first = 0; first < rows; first += stretch) {
    const auto step = [&](std::size_t row, std::size_t count) SIGMAFIT_LAMBDA {
      const Vec weight = load(weights + first + row, count, 0) * scale;
      store(output + first + row, count, weight);
      sum.add(weight);
      sum_squares.add(weight, weight);
      logs.multiply(load(weights + first + row, count, 1));
    };
    for_each_vector(lesser(stretch, rows - first), step);
    logs.normalize();
  }
  std::size_t heaviest = 0;
  while (heaviest + lanes < rows &&
         nan_lanes(load(weights + heaviest) == greatest ? splat(__builtin_nan("")) : Vec{}) == 0) {
    heaviest += lanes;
  }
  while (heaviest + 1 < rows && weights[heaviest] != greatest) ++heaviest;
  return {sum_lanes(sum.total()), sum_lanes(sum_squares.total()), sum_lanes(logs.by_lane()),
          heaviest};
}

inline std::size_t find_suspects(const Column* columns, std::size_t column_count,
                                 const double* weights, std::size_t rows, std::uint32_t* suspects) {
  std::size_t found = 0;
  constexpr std::size_t stretch = 64;  // rows per word of flags
  for (std::size_t first = 0; first < rows; first += stretch) {
    const std::size_t length = lesser(stretch, rows - first);
    std::uint64_t flags = 0;
    // 0 * x is NaN exactly when x is not finite.
    const auto flag = [&](const double* values, auto probe) SIGMAFIT_LAMBDA {
      for_each_vector(length, [&](std::size_t row, std::size_t count) SIGMAFIT_LAMBDA {
        flags |= std::uint64_t{nan_lanes(probe(load(values + first + row, count, 1)))} << row;
      });
    };
    for (std::size_t j = 0; j < column_count; ++j) flag(columns[j].hi, [](Vec x) { return x * 0; });
    if (weights) flag(weights, [](Vec w) { return w > 0 ? w * 0 : splat(__builtin_nan("")); });
    for (; flags != 0; flags &= flags - 1) {
      suspects[found++] = static_cast<std::uint32_t>(first) + __builtin_ctzll(flags);
    }
  }
  return found;
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
