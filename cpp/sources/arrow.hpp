// Reads Arrow's arrays and streams in place, through its C interface.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "sources/arrow_types.hpp"

namespace sigmafit {

/// The stream's producer failed, or made values that cannot be read.
struct StreamFailure : Fault {
  explicit StreamFailure(std::string message) : message(std::move(message)) {}

  std::string message;
};

struct ArrowColumn {
  explicit ArrowColumn(const ArrowSchema& schema) : field(schema) {}

  /// Takes the array over.
  static ArrowColumn of_array(const ArrowSchema& schema, ArrowArray& array);

  /// What the column is like, even if it has no chunks. Throws unless it can be read.
  [[nodiscard]] KeyArray first_contents() const;

  ArrowField field;
  std::vector<Chunk> chunks;  ///< none is empty
  std::size_t rows = 0;
};

class ArrowStream {
 public:
  /// Takes the stream over.
  explicit ArrowStream(ArrowArrayStream& stream);

  [[nodiscard]] const ArrowSchema& schema() const { return *schema_; }
  /// Of a table.
  [[nodiscard]] std::vector<ArrowField> fields() const;

  /// These fields of a table's next batches, with at least so many rows unless the stream ends.
  std::vector<ArrowColumn> read(const std::vector<std::size_t>& places, std::size_t least_rows);
  /// All of a stream that is one column.
  ArrowColumn read_column();

 private:
  /// Null after the last.
  std::shared_ptr<ArrowArray> next_batch();

  std::shared_ptr<ArrowArrayStream> stream_;
  std::shared_ptr<ArrowSchema> schema_;
};

}  // namespace sigmafit
