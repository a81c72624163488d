// Reads any Arrow stream in place, through Arrow's C stream interface.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "sources/array_source.hpp"

namespace sigmafit {

// The layouts that Arrow's C data interface fixes.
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

/// The stream's producer failed.
struct StreamFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct ArrowField {
  std::string name, format;
  std::optional<Encoding> encoding;  ///< if it holds numbers or times
  bool is_text;
};

class ArrowStream {
 public:
  /// Takes the stream over. It must be one of record batches.
  explicit ArrowStream(ArrowArrayStream& stream);

  [[nodiscard]] std::vector<ArrowField> fields() const;

  /// A source over the chosen fields: the predictors, the targets and perhaps the weights. `rows`
  /// is the stream's length, where that is known. A stream serves one source.
  ArraySource source(const std::vector<std::size_t>& columns, std::size_t predictors, bool weighted,
                     const std::vector<std::size_t>& keys, std::optional<std::size_t> rows);

 private:
  std::shared_ptr<ArrowArrayStream> stream_;
  std::shared_ptr<ArrowSchema> schema_;
};

}  // namespace sigmafit
