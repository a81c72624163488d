// Arrow's C data interface, and what its types mean to us.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "sources/arrays.hpp"

namespace sigmafit {

// The interface fixes these layouts.
struct ArrowSchema {
  const char *format, *name, *metadata;
  std::int64_t flags, n_children;
  ArrowSchema** children;
  ArrowSchema* dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  std::int64_t length, null_count, offset, n_buffers, n_children;
  const void** buffers;
  ArrowArray** children;
  ArrowArray* dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};

struct ArrowArrayStream {
  int (*get_schema)(ArrowArrayStream*, ArrowSchema*);
  int (*get_next)(ArrowArrayStream*, ArrowArray*);
  const char* (*get_last_error)(ArrowArrayStream*);
  void (*release)(ArrowArrayStream*);
  void* private_data;
};

/// A column's values, seen through any dictionary, run-end encoding or list of fixed length.
struct ArrowField {
  explicit ArrowField(const ArrowSchema& schema);

  std::string name, format;
  std::optional<Encoding> encoding;  ///< if they are numbers or times
  int scale = 0;                     ///< of decimals
  bool is_text = false;
  bool is_ordered = false;           ///< by the entries of its dictionary
  std::optional<std::size_t> width;  ///< of a list
};

/// Empty if there is none under this key.
std::string metadata_of(const ArrowSchema& schema, std::string_view key);

}  // namespace sigmafit
