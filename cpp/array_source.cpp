#include "array_source.hpp"

#include <algorithm>
#include <utility>

#include "array_decode.hpp"
#include "buffer.hpp"

namespace sigmafit {
namespace {

/// A piece holds at least this many products, some tens of microseconds of work.
constexpr std::size_t piece_products = 400'000;
/// Each thread needs about this many to repay its start.
constexpr std::size_t thread_products = 1'000'000;

double roundoff_of(const Encoding& encoding) {
  if (encoding.kind != Encoding::Kind::floating) return 0;
  if (encoding.bytes == 2) return 0x1p-11;
  return encoding.bytes == 4 ? 0x1p-24 : 0x1p-53;
}

}  // namespace

class ArraySource::ArrayReader : public Source::Reader {
 public:
  explicit ArrayReader(const ArraySource& source) : source_(source) {}

  void open(const Piece& piece) override {
    row_ = piece.number * source_.piece_rows_;
    end_ = std::min(row_ + source_.piece_rows_, source_.rows_);
    likely_next_ = row_ + (piece.number + 1 - opened_) * source_.piece_rows_;
    opened_ = piece.number + 1;
  }

  const Block* next() override {
    if (row_ == end_) return nullptr;
    const std::size_t rows = std::min(source_.block_rows_, end_ - row_);
    const std::size_t width = source_.layout_.types.size();
    std::size_t room = 0;
    for (const Array& array : source_.arrays_) room += decoding_room(array, rows);
    double* values = values_.reserve(room);
    Column* const columns = columns_.reserve(width + 1);
    Column* column = columns;
    for (const Array& array : source_.arrays_) {
      decode(array, row_, rows, values, column);
      values += decoding_room(array, rows);
      column += array.columns;
    }
    block_ = {
        row_, rows, {columns, width}, source_.layout_.weighted ? columns[width].hi : nullptr, {}};
    row_ += rows;
    block_.upcoming = find_upcoming();
    return &block_;
  }

 private:
  /// The memory of the next block, where that is dense enough to be worth fetching.
  std::span<const Upcoming> find_upcoming() {
    upcoming_.clear();
    const std::size_t first = row_ < end_ ? row_ : likely_next_;
    if (first >= source_.rows_) return {};
    const std::size_t rows = std::min(source_.block_rows_, source_.rows_ - first);
    for (const Array& array : source_.arrays_) {
      const auto stride = static_cast<std::size_t>(array.values.row_stride);
      const bool by_rows = array.values.column_stride < array.values.row_stride;
      if (stride > std::max<std::size_t>(2 * array.columns * array.encoding.bytes, 64)) continue;
      for (std::size_t j = 0; j < (by_rows ? 1 : array.columns); ++j) {
        upcoming_.push_back({array.values.at(first, j), rows * stride});
      }
    }
    return upcoming_;
  }

  const ArraySource& source_;
  std::size_t row_ = 0, end_ = 0;
  std::size_t opened_ = 0;
  std::size_t likely_next_ = 0;  ///< the next piece's first row, if threads keep taking turns
  Buffer<double> values_;
  Buffer<Column> columns_;
  std::vector<Upcoming> upcoming_;
  Block block_;
};

ArraySource::ArraySource(std::vector<Array> arrays, std::size_t rows, std::size_t predictors,
                         bool weighted)
    : arrays_(std::move(arrays)), rows_(rows), layout_{{}, predictors, weighted} {
  std::size_t width = 0;
  for (const Array& array : arrays_) width += array.columns;
  layout_.types.reserve(width);
  for (const Array& array : arrays_) {
    layout_.types.insert(layout_.types.end(), array.columns,
                         {array.encoding.quantity, roundoff_of(array.encoding)});
  }
  if (weighted) layout_.types.pop_back();
}

std::size_t ArraySource::plan(std::size_t products_per_row) {
  block_rows_ = block_rows_for(layout_);
  const std::size_t blocks = piece_products / (block_rows_ * products_per_row) + 1;
  // Longer pieces for long input, as long as there are enough to balance the threads.
  piece_rows_ = block_rows_ * std::clamp(rows_ / block_rows_ / 128, blocks, 8 * blocks);
  const std::size_t pieces = (rows_ + piece_rows_ - 1) / piece_rows_;
  return std::min(pieces, rows_ / (thread_products / products_per_row + 1));
}

bool ArraySource::claim(Piece& piece) {
  claimed_rows_ = std::min(piece.number * piece_rows_, rows_);
  return claimed_rows_ < rows_;
}

std::unique_ptr<Source::Reader> ArraySource::reader() {
  return std::make_unique<ArrayReader>(*this);
}

}  // namespace sigmafit
