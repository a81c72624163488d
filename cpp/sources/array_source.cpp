#include "sources/array_source.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>
#include <utility>

#include "base/buffer.hpp"
#include "sources/array_decode.hpp"

namespace sigmafit {
namespace {

/// A piece holds at least this many products, some tens of microseconds of work.
constexpr std::size_t piece_products = 400'000;

/// Each piece of wide data costs as much as a few hundred rows more, so there are few of them:
/// of equal size, and in a number that threads can share evenly.
std::size_t wide_piece_rows(std::size_t rows, std::size_t products_per_row, std::size_t least) {
  const bool repays_a_thread =
      rows >= fewest_rows_to_share && rows * products_per_row >= thread_products;
  const std::size_t pieces =
      std::bit_floor(std::max<std::size_t>(rows / least, repays_a_thread ? 2 : 1));
  return std::min<std::size_t>(rows / pieces + 1, 2 * least);
}

/// Each reader makes its own dictionary, which only repeated texts repay.
std::size_t most_texts_among(std::size_t rows) { return rows < 4096 ? 0 : rows / 32; }

double roundoff_of(const Encoding& encoding) {
  if (encoding.kind == Encoding::Kind::decimal && encoding.tick.hi != 1) return 0x1p-53;
  if (encoding.kind != Encoding::Kind::floating) return 0;
  if (encoding.bytes == 2) return 0x1p-11;
  return encoding.bytes == 4 ? 0x1p-24 : 0x1p-53;
}

bool holds_plain_floats(const Array& array) {
  const auto [start, row_stride, column_stride] = array.values;
  const auto bytes = static_cast<std::ptrdiff_t>(array.encoding.bytes);
  return array.encoding.kind == Encoding::Kind::floating && !array.encoding.swapped &&
         (bytes == sizeof(float) || bytes == sizeof(double)) && !array.mask.start &&
         !array.validity &&
         ((std::bit_cast<std::intptr_t>(start) | row_stride | column_stride) & (bytes - 1)) == 0;
}

}  // namespace

KeyColumn SegmentReader::read_text_key(const KeyArray& key, std::size_t j, std::size_t first,
                                       std::size_t rows) {
  std::int32_t* const entries = entries_.reserve(keys_.size() * rows + 1) + j * rows;
  if (!key.read_texts) {
    decode_entries(key.numbers, first, rows, key.dictionary->size, entries);
    return {{}, nullptr, entries, key.dictionary.get()};
  }
  first += key.first_text;
  if (key.read_short_texts && most_texts_ > 0) {
    while (short_texts_.size() <= j) short_texts_.emplace_back(most_texts_);
    if (const Dictionary* own = short_texts_[j].code(key.read_short_texts, first, rows, entries))
      return {{}, nullptr, entries, own};
  }
  std::string_view* const texts = texts_.reserve(keys_.size() * rows + 1) + j * rows;
  key.read_texts(first, rows, texts, text_storage_[j]);
  return {{}, texts};
}

Block& SegmentReader::read(const Segment& segment, bool weighted, std::size_t first,
                           std::size_t rows) {
  std::size_t room = 0;
  std::size_t width = 0;
  for (const Array& array : segment.arrays) {
    room += decoding_room(array, rows);
    width += array.columns;
  }
  for (const KeyArray& key : segment.keys)
    room += key.read_texts || key.dictionary ? 0 : decoding_room(key.numbers, rows);
  double* values = values_.reserve(room);
  const auto decode_next = [&](const Array& array, Column* to) {
    decode(array, first, rows, values, to);
    values += decoding_room(array, rows);
    return to + array.columns;
  };
  Column* const columns = columns_.reserve(width);
  Column* column = columns;
  for (const Array& array : segment.arrays) column = decode_next(array, column);

  keys_.assign(segment.keys.size(), {});
  text_storage_.resize(keys_.size());
  for (std::size_t j = 0; j < keys_.size(); ++j) {
    const KeyArray& key = segment.keys[j];
    if (key.read_texts || key.dictionary) {
      keys_[j] = read_text_key(key, j, first, rows);
    } else {
      decode_next(key.numbers, &keys_[j].numbers);
    }
  }
  if (weighted) --width;
  return block_ = {first, rows, {columns, width}, weighted ? columns[width].hi : nullptr,
                   {},    keys_};
}

StoredRows* SegmentReader::read_stored(const Segment& segment, std::size_t decoded,
                                       std::size_t first, std::size_t rows) {
  leading_.arrays.clear();
  stored_.clear();
  std::size_t leading = 0;
  for (const Array& array : segment.arrays) {
    if (leading < decoded) {
      leading += leading_.arrays.emplace_back(array).columns;
      continue;
    }
    if (!holds_plain_floats(array)) return nullptr;
    stored_.reserve(array.columns);
    for (std::size_t j = 0; j < array.columns; ++j) {
      stored_.push_back({array.values.at(first, j), array.values.row_stride,
                         array.encoding.bytes == sizeof(float)});
    }
  }
  if (leading != decoded) return nullptr;
  stored_rows_ = {read(leading_, false, first, rows), stored_};
  return &stored_rows_;
}

class ArraySource::ArrayReader : public Source::Reader {
 public:
  explicit ArrayReader(const ArraySource& source)
      : source_(source), reader_(most_texts_among(source.whole_.rows)) {}

  std::size_t open(const Piece& piece) override {
    segment_ = &source_.segment_at(piece.segment);
    row_ = piece.begin;
    end_ = piece.end;
    segment_start_ = piece.first_row - piece.begin;
    likely_next_ = row_ + (piece.number + 1 - opened_) * source_.piece_rows_;
    opened_ = piece.number + 1;
    return end_ - row_;
  }

  const Block* next() override {
    if (row_ == end_) return nullptr;
    const std::size_t rows = std::min(source_.block_rows_, end_ - row_);
    Block& block = reader_.read(*segment_, source_.layout_.weighted, row_, rows);
    block.first_row += segment_start_;
    row_ += rows;
    block.upcoming = find_upcoming();
    return &block;
  }

  const StoredRows* stored_rows(std::size_t decoded) override {
    if (source_.layout_.weighted) return nullptr;
    StoredRows* const rows = reader_.read_stored(*segment_, decoded, row_, end_ - row_);
    if (rows) rows->decoded.first_row += segment_start_;
    return rows;
  }

 private:
  /// The memory of the next block, where that is dense enough to be worth fetching.
  Upcoming find_upcoming() {
    upcoming_.clear();
    const std::size_t first = row_ < end_ ? row_ : likely_next_;
    if (first >= segment_->rows) return {};
    const std::size_t rows = std::min(source_.block_rows_, segment_->rows - first);
    const auto add = [&](const Array& array) {
      const auto stride = static_cast<std::size_t>(array.values.row_stride);
      const bool by_rows = array.values.column_stride < array.values.row_stride;
      if (stride > std::max<std::size_t>(2 * array.columns * array.encoding.bytes, 64)) return;
      for (std::size_t j = 0; j < (by_rows ? 1 : array.columns); ++j) {
        upcoming_.push_back({array.values.at(first, j), rows * stride});
      }
    };
    std::ranges::for_each(segment_->arrays, add);
    for (const KeyArray& key : segment_->keys) {
      if (!key.read_texts) add(key.numbers);
    }
    return {upcoming_.data(), upcoming_.size()};
  }

  const ArraySource& source_;
  const Segment* segment_ = nullptr;
  std::uint64_t segment_start_ = 0;
  std::size_t row_ = 0, end_ = 0;
  std::size_t opened_ = 0;
  std::size_t likely_next_ = 0;  ///< the next piece's first row, if threads keep taking turns
  SegmentReader reader_;
  std::vector<MemorySpan> upcoming_;
};

ArraySource::ArraySource(Segment whole, std::size_t predictors, bool weighted,
                         std::vector<ChunkedPlace> chunked)
    : whole_(std::move(whole)), layout_{{}, predictors, weighted, whole_.keys.size()} {
  std::size_t width = 0;
  for (const Array& array : whole_.arrays) width += array.columns;
  if (width < predictors + (weighted ? 1 : 0)) throw std::invalid_argument("too few columns");
  layout_.types.reserve(width);
  for (const Array& array : whole_.arrays) {
    layout_.types.insert(layout_.types.end(), array.columns,
                         {array.encoding.quantity, roundoff_of(array.encoding)});
  }
  if (weighted) layout_.types.pop_back();
  if (!chunked.empty()) segments_ = cut_at_chunks(whole_, std::move(chunked));
}

std::size_t ArraySource::plan(std::size_t products_per_row) {
  const std::size_t rows = whole_.rows;
  block_rows_ = block_rows_for(layout_);
  const auto pieces = [&] { return (rows + piece_rows_ - 1) / piece_rows_; };
  if (layout_.types.size() > narrow_terms) {
    piece_rows_ =
        wide_piece_rows(rows, products_per_row, layout_.predictors >= narrow_terms ? 6000 : 2000);
    return pieces();
  }
  // Where a row takes long, as one with many results does, short blocks share the work and the
  // cache.
  block_rows_ = std::min(block_rows_, (2 * thread_products / products_per_row / 128 + 1) * 128);
  const std::size_t blocks = piece_products / (block_rows_ * products_per_row) + 1;
  // Longer pieces for long input, as long as there are enough to balance the threads.
  piece_rows_ = block_rows_ * std::clamp(rows / block_rows_ / 128, blocks, 8 * blocks);
  return std::min(pieces(), rows / (thread_products / products_per_row + 1));
}

bool ArraySource::claim(Piece& piece) {
  if (claimed_rows_ == whole_.rows) return false;
  if (claimed_in_segment_ == segment_at(current_).rows) {
    ++current_;
    claimed_in_segment_ = 0;
  }
  const std::size_t rows = std::min(piece_rows_, segment_at(current_).rows - claimed_in_segment_);
  piece = {
      piece.number, {}, claimed_rows_, current_, claimed_in_segment_, claimed_in_segment_ + rows};
  claimed_in_segment_ += rows;
  claimed_rows_ += rows;
  return true;
}

std::unique_ptr<Source::Reader> ArraySource::reader() {
  return std::make_unique<ArrayReader>(*this);
}

}  // namespace sigmafit
