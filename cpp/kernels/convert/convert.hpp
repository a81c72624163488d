// From strided numbers of any type to float64 columns.
#pragma once

#include "base/lanewise.hpp"
#include "base/vector.hpp"
#include "kernels/convert/entry.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// The bits of a float16.
enum class Half : std::uint16_t {};

template <class T>
SIGMAFIT_INLINE Vec load_converted(const char* from) {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from a dependent alias
  typedef T Narrow __attribute__((vector_size(lanes * sizeof(T))));
  using Int32s = std::int32_t __attribute__((vector_size(lanes * sizeof(std::int32_t))));
  Narrow narrow;
  __builtin_memcpy(&narrow, from, sizeof narrow);
  if constexpr (sizeof(T) == 1) {
    // In one step GCC would convert each byte by itself.
    using Int16s = std::int16_t __attribute__((vector_size(lanes * sizeof(std::int16_t))));
    return __builtin_convertvector(
        __builtin_convertvector(__builtin_convertvector(narrow, Int16s), Int32s), Vec);
  } else if constexpr (sizeof(T) == 2) {
    return __builtin_convertvector(__builtin_convertvector(narrow, Int32s), Vec);
  } else {
    return __builtin_convertvector(narrow, Vec);
  }
}

template <>
SIGMAFIT_INLINE Vec load_converted<Half>(const char* from) {
  // Adding 2^52 leaves a whole number in the lowest bits.
  const Bits bits = to_bits(load_converted<std::uint16_t>(from) + 0x1p52);
  const Bits fields = (bits & 0x7FFFU) << 42U;
  const Vec normal = from_bits(fields + to_bits(0x1p-15));
  const Vec subnormal = (normal - 0x1p-15) * 2;
  const Vec special = from_bits(fields | to_bits(__builtin_inf()));
  const Vec value = normal < 0x1p-14 ? subnormal : (normal < 0x1p16 ? normal : special);
  return from_bits(to_bits(value) | (bits & 0x8000U) << 48U);
}

template <class T>
SIGMAFIT_INLINE double load_one(const char* from) {
  return static_cast<double>(load<T>(from));
}

template <>
SIGMAFIT_INLINE double load_one<Half>(const char* from) {
  const Half padded[lanes] = {load<Half>(from)};
  return load_converted<Half>(reinterpret_cast<const char*>(padded))[0];
}

/// Transposes `Columns` columns of one vector's worth of rows; unused shuffles compile away.
template <class T, std::size_t Columns = lanes>
SIGMAFIT_INLINE void transpose_tile(const char* from, std::ptrdiff_t row_stride,
                                    std::size_t columns, double* to, std::size_t column_stride) {
  if constexpr (Columns > 1) {
    if (columns < Columns) {
      return transpose_tile<T, Columns - 1>(from, row_stride, columns, to, column_stride);
    }
  }
  Vec square[lanes];
#pragma GCC unroll 8
  for (std::size_t i = 0; i < lanes; ++i) {
    square[i] = load_converted<T>(from + static_cast<std::ptrdiff_t>(i) * row_stride);
  }
  transpose(square);
#pragma GCC unroll 8
  for (std::size_t j = 0; j < Columns; ++j) store(to + j * column_stride, square[j]);
}

template <class T>
void convert(const Strided& input, double* output, std::size_t output_stride) {
  const auto [start, row_stride, rows, columns, type] = input;
  constexpr auto size = static_cast<std::ptrdiff_t>(sizeof(T));
  std::size_t row = 0;
  const char* from = start;
  if (columns == 1 && row_stride == size) {
    for (; row + lanes <= rows; row += lanes, from += lanes * sizeof(T)) {
      store(output + row, load_converted<T>(from));
    }
  } else if (row_stride >= size) {
    // A tile reads whole vectors, past the last column, so the final rows are left out.
    const std::size_t spare = (lanes * sizeof(T) - 1) / static_cast<std::size_t>(row_stride) + 1;
    row = rows > spare ? (rows - spare) / lanes * lanes : 0;
    // In bands, so that the lines which two tiles share stay in the L1 cache.
    const std::size_t band =
        greater<std::size_t>(16384 / static_cast<std::size_t>(row_stride), 32) / lanes * lanes;
    for (std::size_t top = 0; top < row; top += band) {
      const std::size_t end = lesser(top + band, row);
      for (std::size_t j = 0; j < columns; j += lanes) {
        from = start + static_cast<std::ptrdiff_t>(top) * row_stride + j * sizeof(T);
        for (std::size_t i = top; i < end; i += lanes, from += std::ptrdiff_t{lanes} * row_stride) {
          transpose_tile<T>(from, row_stride, columns - j, output + j * output_stride + i,
                            output_stride);
        }
      }
    }
  }
  for (; row < rows; ++row) {
    from = start + static_cast<std::ptrdiff_t>(row) * row_stride;
    for (std::size_t j = 0; j < columns; ++j) {
      output[j * output_stride + row] = load_one<T>(from + j * sizeof(T));
    }
  }
}

inline void to_columns(const Strided& input, double* output, std::size_t output_stride) {
  switch (input.type) {
    case Scalar::f64: return convert<double>(input, output, output_stride);
    case Scalar::f32: return convert<float>(input, output, output_stride);
    case Scalar::f16: return convert<Half>(input, output, output_stride);
    case Scalar::i32: return convert<std::int32_t>(input, output, output_stride);
    case Scalar::u32: return convert<std::uint32_t>(input, output, output_stride);
    case Scalar::i16: return convert<std::int16_t>(input, output, output_stride);
    case Scalar::u16: return convert<std::uint16_t>(input, output, output_stride);
    case Scalar::i8: return convert<std::int8_t>(input, output, output_stride);
    case Scalar::u8: return convert<std::uint8_t>(input, output, output_stride);
  }
}

inline bool widen_integers(const double* bits, std::size_t rows, bool is_signed, bool is_time,
                           DD factor, double* hi, double* lo) {
  const bool has_factor = factor.hi != 1;
  Bits low_words{};
  for_each_vector(rows, [&](std::size_t row, std::size_t count) SIGMAFIT_LAMBDA {
    const Bits integers = to_bits(load(bits + row, count, 0));
    VecPair value = from_integers(integers, is_signed);
    if (has_factor) value = value * splat(factor);
    if (is_time)
      value.hi = integers == std::uint64_t{1} << 63U ? splat(__builtin_nan("")) : value.hi;
    low_words |= to_bits(value.lo) << 1U;
    store(hi + row, count, value.hi);
    store(lo + row, count, value.lo);
  });
  std::uint64_t any = 0;
  for (std::size_t lane = 0; lane < lanes; ++lane) any |= low_words[lane];
  return any != 0;
}

inline bool to_integers(const double* values, std::size_t rows, std::uint64_t missing,
                        std::uint64_t* integers) {
  // Adding this rounds to a whole number, and leaves it in the lowest bits.
  constexpr double offset = 0x1.8p52;
  Mask<Vec> failures{};
  for_each_vector(rows, [&](std::size_t row, std::size_t count) SIGMAFIT_LAMBDA {
    const Vec value = load(values + row, count, 0);
    const Mask<Vec> is_there = magnitude(value) >= 0;
    failures |= is_there && (clamped(value, -0x1p51, 0x1p51) + offset) - offset != value;
    const Bits whole = is_there ? to_bits(value + offset) - to_bits(offset) : Bits{} + missing;
    __builtin_memcpy(integers + row, &whole, count * sizeof *integers);
  });
  return !any(failures);
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
