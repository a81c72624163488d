// A source over columns in memory.
#pragma once

#include "base/buffer.hpp"
#include "pass/driver.hpp"
#include "sources/arrays.hpp"

namespace sigmafit {

/// Turns any range of a segment's rows into a Block.
class SegmentReader {
 public:
  /// Columns of up to `most_texts` distinct short texts come as entries of a dictionary.
  explicit SegmentReader(std::size_t most_texts = 0) : most_texts_(most_texts) {}

  /// The block is valid until the next call.
  Block& read(const Segment& segment, bool weighted, std::size_t first, std::size_t rows);

  /// The same without decoding the columns from `decoded` on; null unless those are plain floats.
  StoredRows* read_stored(const Segment& segment, std::size_t decoded, std::size_t first,
                          std::size_t rows);

 private:
  KeyColumn read_text_key(const KeyArray& key, std::size_t j, std::size_t first, std::size_t rows);

  std::size_t most_texts_;
  std::vector<ShortTexts> short_texts_;
  Segment leading_;
  std::vector<StoredColumn> stored_;
  StoredRows stored_rows_;
  Buffer<double> values_;
  Buffer<Column> columns_;
  Buffer<std::string_view> texts_;
  std::vector<std::string> text_storage_;
  Buffer<std::int32_t> entries_;
  std::vector<KeyColumn> keys_;
  Block block_;
};

class ArraySource : public Source {
 public:
  /// Its columns go on in `chunked`, if any do.
  ArraySource(Segment whole, std::size_t predictors, bool weighted,
              std::vector<ChunkedPlace> chunked = {});

  /// All the rows, or null if they lie in several chunks.
  [[nodiscard]] const Segment* segment() const { return segments_.empty() ? &whole_ : nullptr; }
  [[nodiscard]] const Layout& layout() const override { return layout_; }
  [[nodiscard]] std::optional<std::size_t> rows() const override { return whole_.rows; }
  std::size_t plan(std::size_t products_per_row) override;
  bool claim(Piece& piece) override;
  [[nodiscard]] bool is_in_memory() const override { return true; }
  void rewind() override { current_ = claimed_in_segment_ = claimed_rows_ = 0; }
  [[nodiscard]] std::uint64_t progress() const override { return claimed_rows_; }
  std::unique_ptr<Reader> reader() override;

 private:
  class ArrayReader;

  [[nodiscard]] const Segment& segment_at(std::size_t place) const {
    return segments_.empty() ? whole_ : segments_[place];
  }

  Segment whole_;
  std::vector<Segment> segments_;
  Layout layout_;
  std::size_t block_rows_ = 0, piece_rows_ = 0;
  std::size_t current_ = 0, claimed_in_segment_ = 0, claimed_rows_ = 0;
};

}  // namespace sigmafit
