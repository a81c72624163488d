#include "pass/row_sink.hpp"

#include <cmath>
#include <stdexcept>
#include <utility>

#include "base/buffer.hpp"
#include "kernels/dispatch.hpp"
#include "pass/csv_output.hpp"
#include "pass/levels.hpp"

namespace sigmafit {

std::string_view cell_of(const KeyColumn& key, std::size_t row, std::string& label) {
  if (key.is_text()) return key.text_at(row);
  const auto [hi, lo] = key.numbers;
  if (std::isnan(hi[row])) return {};
  return label = label_of_number({hi[row], lo ? lo[row] : 0});
}

class RowSink::Writer : public Sink::Worker {
 public:
  explicit Writer(const RowSink& sink) : sink_(sink), compute_(sink.make_compute_()) {}

  bool consume_stored(Source::Reader& reader) override {
    const auto* in_place = std::get_if<double*>(&sink_.destination_);
    const StoredRows* rows = in_place && sink_.short_cut ? reader.stored_rows(0) : nullptr;
    return rows && sink_.short_cut(*rows, *in_place + rows->decoded.first_row);
  }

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
    std::size_t size = text_.size();
    text_.reserve(last_size_ + last_size_ / 8);
    const auto room_for = [&](std::size_t bytes) {
      if (size + bytes > text_.size()) text_.resize(size + bytes + 4096);
      return text_.data() + size;
    };
    const auto end_cell = [&](char* end, char mark) {
      *end = mark;
      size = static_cast<std::size_t>(end + 1 - text_.data());
    };
    std::string label;
    for (std::size_t i = 0; i < block.rows; ++i) {
      for (const KeyColumn& kept : block.keys.last(csv.kept)) {
        const std::string_view cell = cell_of(kept, i, label);
        end_cell(write_text(room_for(room_for_text(cell.size()) + 1), cell), ',');
      }
      for (std::size_t j = 0; j < sink_.width_; ++j) {
        end_cell(write_number(room_for(room_for_number), columns[j * stride + i]),
                 j + 1 < sink_.width_ ? ',' : '\n');
      }
    }
    text_.resize(size);
    last_size_ = std::max(last_size_, size);
  }

  std::string text_;
  std::size_t last_size_ = 0;
  const RowSink& sink_;
  ComputeColumns compute_;
  Buffer<double> columns_;
  std::vector<double> piece_;
};

std::unique_ptr<Sink::Worker> RowSink::worker() { return std::make_unique<Writer>(*this); }

}  // namespace sigmafit
