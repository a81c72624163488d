// The sink that writes a row of results for each input row.
#pragma once

#include <string>
#include <variant>

#include "pass/driver.hpp"

namespace sigmafit {

/// Receives rows of results in input order.
using RowWriter = std::function<void(std::span<const double>)>;

/// Receives CSV lines in input order: the last `kept` keys, then the results.
struct CsvWriter {
  std::size_t kept;
  std::function<void(std::string_view)> write;
};

/// A key as a CsvWriter copies it. `label` may be used to hold the text.
std::string_view cell_of(const KeyColumn& key, std::size_t row, std::string& label);

/// Where results go: in place, which needs a source that knows its number of rows, or to a writer.
using Destination = std::variant<double*, RowWriter, CsvWriter>;

/// Writes result j of a block's rows to `output + j * stride`.
using ComputeColumns = std::function<void(const Block& block, double* output, std::size_t stride)>;

class RowSink : public Sink {
 public:
  /// Each thread calls `make_compute` once for its own.
  RowSink(std::size_t width, std::size_t products_per_row,
          std::function<ComputeColumns()> make_compute, const Destination& destination)
      : width_(width),
        products_per_row_(products_per_row),
        make_compute_(std::move(make_compute)),
        destination_(destination) {}

  [[nodiscard]] std::size_t products_per_row() const override { return products_per_row_; }
  std::unique_ptr<Worker> worker() override;

  /// If set, it is tried first for one result per row. It returns whether it has written them.
  std::function<bool(const StoredRows& rows, double* output)> short_cut;

 private:
  class Writer;

  std::size_t width_, products_per_row_;
  std::function<ComputeColumns()> make_compute_;
  const Destination& destination_;
};

}  // namespace sigmafit
