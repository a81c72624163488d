#include "row_sink.hpp"

#include <utility>

#include "buffer.hpp"
#include "kernels/dispatch.hpp"

namespace sigmafit {

class RowSink::Writer : public Sink::Worker {
 public:
  explicit Writer(const RowSink& sink) : sink_(sink), compute_(sink.make_compute_()) {}

  void consume(const Block& block) override {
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
    kernel().to_columns(
        {reinterpret_cast<const char*>(columns), bytes, width, block.rows, Scalar::f64}, output,
        width);
  }

  Commit finish_piece() override {
    if (piece_.empty()) return {};
    return [&write = std::get<RowWriter>(sink_.destination_), rows = std::exchange(piece_, {})] {
      write(rows);
    };
  }

 private:
  const RowSink& sink_;
  Compute compute_;
  Buffer<double> columns_;
  std::vector<double> piece_;
};

std::unique_ptr<Sink::Worker> RowSink::worker() { return std::make_unique<Writer>(*this); }

}  // namespace sigmafit
