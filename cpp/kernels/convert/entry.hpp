// The kernels that turn stored numbers into float64 columns.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/double_double.hpp"

namespace sigmafit {

/// The number types that kernels convert to float64.
enum class Scalar : std::uint8_t { f64, f32, f16, i32, u32, i16, u16, i8, u8 };

/// `columns` adjacent numbers in each of `rows` rows.
struct Strided {
  const char* start;
  std::ptrdiff_t row_stride;
  std::size_t rows, columns;
  Scalar type;
};

struct ConvertKernels {
  /// Writes column j of the input to `output + j * output_stride`.
  void (*to_columns)(const Strided& input, double* output, std::size_t output_stride);
  /// Turns the 64-bit integers at `bits` into hi + lo, times `factor`; the least signed integer
  /// becomes NaN if `is_time`. Returns whether any low word is needed.
  bool (*widen_integers)(const double* bits, std::size_t rows, bool is_signed, bool is_time,
                         DD factor, double* hi, double* lo);
  /// Returns false, with the output spoilt, unless all values are whole numbers below 2^51, or
  /// NaN, which becomes `missing`.
  bool (*to_integers)(const double* values, std::size_t rows, std::uint64_t missing,
                      std::uint64_t* integers);
};

inline namespace SIGMAFIT_TARGET {
extern const ConvertKernels convert_kernels;
}

}  // namespace sigmafit
