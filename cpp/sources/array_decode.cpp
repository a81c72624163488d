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
  return is_wide_integer(encoding) || ColumnType{encoding.quantity, 0}.is_time() ||
         (encoding.kind == Kind::decimal && encoding.tick.hi == 1) ||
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

template <class T>
void mark_missing(const Array& array, std::size_t first, std::size_t rows, std::size_t column,
                  T* values, T missing) {
  if (array.mask.start) {
    const Grid mask = array.mask;
    for (std::size_t i = 0; i < rows; ++i) {
      if (i % 8 == 0 && i + 8 <= rows && mask.row_stride == 1 &&
          read<std::uint64_t>(mask.at(first + i, column), false) == 0) {
        i += 7;
      } else if (*mask.at(first + i, column) != 0) {
        values[i] = missing;
      }
    }
  }
  for_each_null(array.validity, array.first_bit + first, rows,
                [&](std::size_t i) { values[i] = missing; });
}

void mark_infinite(const Encoding& encoding, std::size_t rows, double* hi) {
  const double greatest = (encoding.bytes == 4 ? 0x1p31 - 1 : 0x1p63) * encoding.tick.hi;
  for (std::size_t i = 0; i < rows; ++i) {
    hi[i] *= std::abs(hi[i]) >= greatest ? std::numeric_limits<double>::infinity() : 1;
  }
}

template <class Integer>
void read_entries(Grid grid, std::size_t first, std::size_t rows, std::size_t size,
                  std::int32_t* entries) {
  using Wide = std::conditional_t<sizeof(Integer) == 8, std::uint64_t, std::uint32_t>;
  const auto limit = static_cast<Wide>(std::min<std::size_t>(size, INT32_MAX));
  const char* const start = grid.at(first, 0);
  const auto read_all = [&](std::ptrdiff_t stride) SIGMAFIT_LAMBDA {
    for (std::size_t i = 0; i < rows; ++i) {
      Integer stored = 0;
      std::memcpy(&stored, start + static_cast<std::ptrdiff_t>(i) * stride, sizeof stored);
      const auto entry = static_cast<Wide>(stored);  // NOLINT(bugprone-signed-char-misuse)
      entries[i] = entry < limit ? static_cast<std::int32_t>(entry) : -1;
    }
  };
  // A constant stride lets the compiler use vectors.
  grid.row_stride == sizeof(Integer) ? read_all(sizeof(Integer)) : read_all(grid.row_stride);
}

/// Appends the digits of a signed little-endian integer, from the last. Returns whether it is
/// negative.
bool append_reversed_digits(const char* from, std::size_t bytes, std::string& digits) {
  std::array<std::uint32_t, 8> words{};
  std::size_t count = std::min(bytes / 4, words.size());
  std::memcpy(words.data(), from, 4 * count);
  const bool is_negative = words[count - 1] >> 31U != 0;
  for (std::size_t i = 0, carry = 1; is_negative && i < count; ++i) {
    words[i] = static_cast<std::uint32_t>(~words[i] + carry);
    carry = carry != 0 && words[i] == 0 ? 1 : 0;
  }
  while (true) {
    while (count > 0 && words[count - 1] == 0) --count;
    if (count == 0) return is_negative;
    std::uint64_t rest = 0;
    for (std::size_t i = count; i-- > 0; rest %= 10) {
      rest = rest << 32U | words[i];
      words[i] = static_cast<std::uint32_t>(rest / 10);
    }
    digits += static_cast<char>('0' + rest);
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
  if (encoding.kind == Kind::nothing) {
    std::fill_n(hi, rows, nan);
  } else if (encoding.kind == Kind::bit) {
    for (std::size_t i = 0; i < rows; ++i) hi[i] = bit_value_at(array, first + i) ? 1 : 0;
  } else if (encoding.kind == Kind::decimal || encoding.kind == Kind::interval) {
    for (std::size_t i = 0; i < rows; ++i) {
      const DD value = encoding.kind == Kind::decimal
                           ? from_words(at(i), encoding.bytes) * encoding.tick
                           : from_words(at(i) + 4, 4) * DD{86400 * nanoseconds_per_second, 0} +
                                 from_words(at(i) + 8, 8);
      lo[i] = value.lo;  // which is `hi` where there are no low words
      hi[i] = value.hi;
    }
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
  if (const std::int64_t step = encoding.months + encoding.days; step != 0) {
    // Far past any real date, and small enough for the arithmetic.
    const std::int64_t limit = (std::int64_t{1} << 56U) / step;
    for (std::size_t i = 0; i < rows; ++i) {
      auto count = read<std::int64_t>(reinterpret_cast<const char*>(bits + i), false);
      if (count != std::numeric_limits<std::int64_t>::min()) {
        count = std::clamp(count, -limit, limit) * step + encoding.offset;
        if (encoding.months != 0) count = days_before_month(count);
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
    if (encoding.quantity != Quantity::number && encoding.bytes == 4) {
      for (std::size_t i = 0; i < rows; ++i) {
        const DD time = two_product(hi[i], encoding.tick.hi);
        hi[i] = time.hi;
        lo[i] = time.lo;
      }
    }
    if (encoding.has_infinity) mark_infinite(encoding, rows, hi);
    mark_missing(array, first, rows, j, hi, nan);
    columns[j] = {hi, needs_low ? lo : nullptr};
  }
}

void decode_entries(const Array& array, std::size_t first, std::size_t rows, std::size_t size,
                    std::int32_t* entries) {
  const bool is_signed = array.encoding.kind == Kind::signed_integer;
  auto* read_as = read_entries<std::uint64_t>;
  if (array.encoding.bytes == 4) read_as = read_entries<std::uint32_t>;
  if (array.encoding.bytes == 2)
    read_as = is_signed ? read_entries<std::int16_t> : read_entries<std::uint16_t>;
  if (array.encoding.bytes == 1)
    read_as = is_signed ? read_entries<std::int8_t> : read_entries<std::uint8_t>;
  read_as(array.values, first, rows, size, entries);
  mark_missing(array, first, rows, 0, entries, -1);
}

void write_decimals(const Array& array, int scale, std::size_t first,
                    std::span<std::string_view> labels, std::string& storage) {
  // The views must stay where they are.
  storage.clear();
  storage.reserve(labels.size() * (3 * array.encoding.bytes + std::abs(scale) + 4));
  const auto places = static_cast<std::size_t>(std::max(scale, 0));
  std::string reversed;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    labels[i] = {};
    if (is_missing_at(array, first + i, 0)) continue;
    reversed.clear();
    const bool is_negative =
        append_reversed_digits(array.values.at(first + i, 0), array.encoding.bytes, reversed);
    if (!reversed.empty() && scale < 0) reversed.insert(0, -scale, '0');
    reversed.resize(std::max(reversed.size(), places + 1), '0');
    reversed.insert(places, 1, '.');
    reversed.erase(0, reversed.find_first_not_of('0'));
    if (is_negative) reversed += '-';
    const std::size_t start = storage.size();
    storage.append(reversed.rbegin(), reversed.rend() - (reversed[0] == '.' ? 1 : 0));
    labels[i] = std::string_view(storage).substr(start);
  }
}

}  // namespace sigmafit
