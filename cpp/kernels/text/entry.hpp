// The kernels that cut text into cells and read numbers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/double_double.hpp"

namespace sigmafit {

/// How text is cut into fields and records. A separator of ' ' means runs of spaces and tabs.
struct Dialect {
  char separator, terminator;
};

/// Kernels may read this many bytes on either side of a text.
constexpr std::size_t text_padding = 64;

/// Where the fields of a text end. Each array needs room for `text_padding` more entries than
/// the text has bytes.
struct FieldIndex {
  std::int32_t* ends;        ///< -1, then the position of the byte after each field
  std::uint32_t* records;    ///< per record, the index in `ends` of its terminator
  std::uint32_t* multiline;  ///< per quoted terminator, the index of the end before its field
  std::size_t end_count, record_count, multiline_count;
};

/// One field of some records. `records` holds the index of the end before each one's first field.
struct Cells {
  const char* text;
  const std::int32_t* ends;
  const std::uint32_t* records;
  std::size_t count, field;
};

/// The decimal exponents for which `parse_decimals` has a power of ten.
constexpr int decimal_exponent_limit = 270;

struct TextKernels {
  /// Indexes a text that starts at the start of a record.
  void (*find_fields)(const char* text, std::size_t bytes, Dialect dialect, FieldIndex& index);
  /// Converts plain decimals of up to 19 digits, correctly rounded. Other cells become NaN; returns
  /// whether there are any. `powers` points at 10^0 in a table of powers of ten, which NaN follows.
  bool (*parse_decimals)(const Cells& cells, char decimal, const DD* powers, double* output);
};

inline namespace SIGMAFIT_TARGET {
extern const TextKernels text_kernels;
}

}  // namespace sigmafit
