#include "pass/row_sink.hpp"

#include <cmath>
#include <stdexcept>
#include <utility>

#include "base/buffer.hpp"
#include "kernels/dispatch.hpp"
#include "pass/csv_output.hpp"
#include "pass/levels.hpp"

namespace sigmafit {

class RowSink::Writer : public Sink::Worker {
 public:
  explicit Writer(const RowSink& sink) : sink_(sink), compute_(sink.make_compute_()) {}

  void consume(const Block& block) override {
    if (const auto* csv = std::get_if<CsvWriter>(&sink_.destination_)) return format(block, *csv);
    const std::size_t width = sink_.width_;
    double* output = nullptr;
    if (const auto* in_place = std::get_if<double*>(&sink_.destination_)) {
      output = *in_place + block.first_row * width;
    } else {
      piece_.resize(piece_.size() + block.rows * width);
      output = &piece_[piece_.size() - block.rows * width];
    }
    if (width == 1) return compute_(block, output, 0);
    const std::size_t stride = column_stride(block.rows);
    double* columns = columns_.reserve(width * stride);
    compute_(block, columns, stride);
    const auto bytes = static_cast<std::ptrdiff_t>(stride * sizeof(double));
    kernel().convert.to_columns(
        {reinterpret_cast<const char*>(columns), bytes, width, block.rows, Scalar::f64}, output,
        width);
  }

  Commit finish_piece() override {
    if (!text_.empty()) {
      return [&csv = std::get<CsvWriter>(sink_.destination_), text = std::exchange(text_, {})] {
        csv.write(text);
      };
    }
    if (piece_.empty()) return {};
    return [&write = std::get<RowWriter>(sink_.destination_), rows = std::exchange(piece_, {})] {
      write(rows);
    };
  }

 private:
  void format(const Block& block, const CsvWriter& csv) {
    if (csv.kept > block.keys.size()) throw std::invalid_argument("too few keys");
    const std::size_t stride = column_stride(block.rows);
    double* columns = columns_.reserve(sink_.width_ * stride);
    compute_(block, columns, stride);
    for (std::size_t i = 0; i < block.rows; ++i) {
      for (const KeyColumn& kept : block.keys.last(csv.kept)) {
        if (kept.is_text()) {
          append_text(text_, kept.text_at(i));
        } else if (const auto [hi, lo] = kept.numbers; !std::isnan(hi[i])) {
          text_ += label_of_number({hi[i], lo ? lo[i] : 0});
        }
        text_ += ',';
      }
      for (std::size_t j = 0; j < sink_.width_; ++j) {
        append_number(text_, columns[j * stride + i]);
        text_ += j + 1 < sink_.width_ ? ',' : '\n';
      }
    }
  }

  std::string text_;
  const RowSink& sink_;
  ComputeColumns compute_;
  Buffer<double> columns_;
  std::vector<double> piece_;
};

std::unique_ptr<Sink::Worker> RowSink::worker() { return std::make_unique<Writer>(*this); }

}  // namespace sigmafit
