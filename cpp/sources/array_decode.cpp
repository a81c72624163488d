#include "sources/array_decode.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/buffer.hpp"
#include "base/calendar.hpp"
#include "kernels/dispatch.hpp"

namespace sigmafit {
namespace {

using Kind = Encoding::Kind;
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

bool is_integer(const Encoding& encoding) {
  return encoding.kind == Kind::signed_integer || encoding.kind == Kind::unsigned_integer;
}

bool is_wide_integer(const Encoding& encoding) {
  return is_integer(encoding) && encoding.bytes == 8;
}

bool has_low_words(const Encoding& encoding) {
  return is_wide_integer(encoding) || encoding.quantity != Quantity::number ||
         (encoding.kind == Kind::floating && encoding.bytes > sizeof(double));
}

/// Whether the columns are native, aligned and contiguous 8-byte values.
bool is_contiguous(const Array& array) {
  const auto address = std::bit_cast<std::intptr_t>(array.values.start);
  return array.encoding.bytes == 8 && !array.encoding.swapped && array.values.row_stride == 8 &&
         address % 8 == 0 && array.values.column_stride % 8 == 0;
}

bool is_usable_in_place(const Array& array) {
  return is_contiguous(array) && array.encoding.kind == Kind::floating && !array.mask.start &&
         !array.validity;
}

template <class T>
T read(const char* from, bool swapped) {
  std::array<char, sizeof(T)> bytes{};
  std::memcpy(bytes.data(), from, sizeof(T));
  if (swapped) std::ranges::reverse(bytes);
  T value;
  std::memcpy(&value, bytes.data(), sizeof(T));
  return value;
}

/// A signed little-endian integer of any number of 32-bit words.
DD from_words(const char* from, std::size_t bytes) {
  DD value{static_cast<double>(read<std::int32_t>(from + bytes - 4, false)), 0};
  for (std::size_t i = bytes - 4; i > 0; i -= 4) {
    value = scaled(value, 0x1p32) +
            DD{static_cast<double>(read<std::uint32_t>(from + i - 4, false)), 0};
  }
  return value;
}

void mark_missing(const Array& array, std::size_t first, std::size_t rows, std::size_t column,
                  double* hi) {
  if (array.mask.start) {
    const Grid mask = array.mask;
    for (std::size_t i = 0; i < rows; ++i) {
      if (*mask.at(first + i, column) != 0) hi[i] = nan;
    }
  }
  for (std::size_t i = 0; array.validity && i < rows; ++i) {
    const std::size_t bit = array.first_bit + first + i;
    if (bit % 8 == 0 && array.validity[bit / 8] == 0xFF) {
      i += 7;
    } else if (!bit_at(array.validity, bit)) {
      hi[i] = nan;
    }
  }
}

/// 64-bit integers travel as the bits of doubles, and are widened afterwards.
Scalar scalar_of(const Encoding& encoding) {
  const bool is_signed = encoding.kind == Kind::signed_integer;
  switch (encoding.bytes) {
    case 1: return is_signed ? Scalar::i8 : Scalar::u8;
    case 2:
      if (encoding.kind == Kind::floating) return Scalar::f16;
      return is_signed ? Scalar::i16 : Scalar::u16;
    case 4:
      if (encoding.kind == Kind::floating) return Scalar::f32;
      return is_signed ? Scalar::i32 : Scalar::u32;
    default: return Scalar::f64;
  }
}

/// Converts one column in foreign byte order, by way of a native copy in `spare`.
template <class Unsigned>
void convert_swapped(const Array& array, std::size_t first, std::size_t rows, std::size_t column,
                     double* spare, double* output) {
  char* native = reinterpret_cast<char*>(spare);
  for (std::size_t i = 0; i < rows; ++i) {
    auto value = read<Unsigned>(array.values.at(first + i, column), false);
    value = static_cast<Unsigned>(__builtin_bswap64(value) >> (64 - 8 * sizeof value));
    std::memcpy(native + i * sizeof value, &value, sizeof value);
  }
  kernel().convert.to_columns({native, sizeof(Unsigned), rows, 1, scalar_of(array.encoding)},
                              output, 0);
}

/// Fills one column's high words, and `lo` if the type is wider than float64.
void convert_column(const Array& array, std::size_t first, std::size_t rows, std::size_t column,
                    double* hi, double* lo) {
  const Encoding& encoding = array.encoding;
  const auto at = [&](std::size_t i) { return array.values.at(first + i, column); };
  if (encoding.kind == Kind::bit) {
    const auto* bits = reinterpret_cast<const std::uint8_t*>(array.values.start);
    for (std::size_t i = 0; i < rows; ++i)
      hi[i] = bit_at(bits, array.first_bit + first + i) ? 1 : 0;
  } else if (encoding.kind == Kind::decimal) {
    for (std::size_t i = 0; i < rows; ++i)
      hi[i] = (from_words(at(i), encoding.bytes) * encoding.tick).hi;
  } else if (encoding.bytes > sizeof(double)) {
    for (std::size_t i = 0; i < rows; ++i) {
      const auto value = read<long double>(at(i), encoding.swapped);
      hi[i] = static_cast<double>(value);
      lo[i] = static_cast<double>(value - hi[i]);
    }
  } else if (!encoding.swapped) {
    kernel().convert.to_columns({at(0), array.values.row_stride, rows, 1, scalar_of(encoding)}, hi,
                                0);
  } else if (encoding.bytes == 2) {
    convert_swapped<std::uint16_t>(array, first, rows, column, lo, hi);
  } else if (encoding.bytes == 4) {
    convert_swapped<std::uint32_t>(array, first, rows, column, lo, hi);
  } else {
    convert_swapped<std::uint64_t>(array, first, rows, column, lo, hi);
  }
}

/// Returns whether the low words are needed.
bool widen(const Encoding& encoding, const double* bits, std::size_t rows, double* hi, double* lo) {
  DD tick = encoding.tick;
  if (encoding.months != 0) {
    // Far past any real date, and small enough for the arithmetic.
    const std::int64_t limit = (std::int64_t{1} << 56U) / encoding.months;
    for (std::size_t i = 0; i < rows; ++i) {
      auto count = read<std::int64_t>(reinterpret_cast<const char*>(bits + i), false);
      if (count != std::numeric_limits<std::int64_t>::min()) {
        count = days_before_month(std::clamp(count, -limit, limit) * encoding.months);
      }
      hi[i] = std::bit_cast<double>(count);
    }
    bits = hi;
    tick = {86400 * nanoseconds_per_second, 0};
  }
  return kernel().convert.widen_integers(bits, rows, encoding.kind == Kind::signed_integer,
                                         encoding.quantity != Quantity::number, tick, hi, lo);
}

}  // namespace

std::size_t decoding_room(const Array& array, std::size_t rows) {
  if (is_usable_in_place(array)) return 0;
  const bool needs_second = has_low_words(array.encoding) || array.encoding.swapped;
  return (needs_second ? 2 : 1) * array.columns * column_stride(rows);
}

void decode(const Array& array, std::size_t first, std::size_t rows, double* room,
            Column* columns) {
  const Encoding& encoding = array.encoding;
  const auto in_place = [&](std::size_t j) {
    return reinterpret_cast<const double*>(array.values.at(first, j));
  };
  if (is_usable_in_place(array)) {
    for (std::size_t j = 0; j < array.columns; ++j) columns[j] = {in_place(j), nullptr};
    return;
  }

  const std::size_t stride = column_stride(rows);
  const bool is_kernel_float = encoding.kind == Kind::floating && encoding.bytes <= sizeof(double);
  const bool is_kernel_type = !encoding.swapped && (is_kernel_float || is_integer(encoding));
  const bool widen_in_place = is_wide_integer(encoding) && is_contiguous(array);
  const bool by_rows = is_kernel_type && !widen_in_place &&
                       array.values.column_stride == static_cast<std::ptrdiff_t>(encoding.bytes);
  if (by_rows) {
    kernel().convert.to_columns({array.values.at(first, 0), array.values.row_stride, rows,
                                 array.columns, scalar_of(encoding)},
                                room, stride);
  }
  for (std::size_t j = 0; j < array.columns; ++j) {
    double* hi = room + j * stride;
    double* lo = has_low_words(encoding) || encoding.swapped ? hi + array.columns * stride : hi;
    if (!by_rows && !widen_in_place) convert_column(array, first, rows, j, hi, lo);
    const bool needs_low = is_wide_integer(encoding)
                               ? widen(encoding, widen_in_place ? in_place(j) : hi, rows, hi, lo)
                               : has_low_words(encoding);
    if (encoding.quantity != Quantity::number && encoding.bytes < 8) {
      for (std::size_t i = 0; i < rows; ++i) {
        const DD time = two_product(hi[i], encoding.tick.hi);
        hi[i] = time.hi;
        lo[i] = time.lo;
      }
    }
    mark_missing(array, first, rows, j, hi);
    columns[j] = {hi, needs_low ? lo : nullptr};
  }
}

}  // namespace sigmafit
