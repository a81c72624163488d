// A record is one block, as doubles. Each column starts with its form. Numbers follow as high and
// perhaps low words, and texts as lengths (-1 if missing) and then padded bytes.
#include "sources/spool.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "base/file.hpp"

namespace sigmafit {
namespace {

constexpr double one_word = 1, two_words = 2, texts = 3;
constexpr std::size_t records_per_piece = 4;

}  // namespace

class Spool::Writer : public Stage::Worker {
 public:
  explicit Writer(Spool& spool) : spool_(spool) {}

  void apply(Block& block) override {
    record_.clear();
    for (const Column column : block.columns) add_numbers(column, block.rows);
    if (block.weights) add_numbers({block.weights, nullptr}, block.rows);
    for (const KeyColumn& key : block.keys) {
      key.is_text() ? add_texts(key, block.rows) : add_numbers(key.numbers, block.rows);
    }
    const auto bytes = std::as_bytes(std::span(record_));
    std::unique_lock lock(spool_.mutex_);
    const std::uint64_t offset = std::exchange(spool_.size_, spool_.size_ + bytes.size());
    spool_.records_.push_back({block.first_row, offset, block.rows, bytes.size()});
    lock.unlock();
    move_all(pwrite, spool_.descriptor_, bytes, offset);
  }

 private:
  void add_numbers(Column column, std::size_t rows) {
    record_.push_back(column.lo ? two_words : one_word);
    record_.insert(record_.end(), column.hi, column.hi + rows);
    if (column.lo) record_.insert(record_.end(), column.lo, column.lo + rows);
  }

  void add_texts(const KeyColumn& key, std::size_t rows) {
    record_.push_back(texts);
    std::string bytes;
    for (std::size_t i = 0; i < rows; ++i) {
      const std::string_view text = key.text_at(i);
      record_.push_back(text.data() ? static_cast<double>(text.size()) : -1);
      bytes += text;
    }
    const std::size_t start = record_.size();
    record_.resize(start + bytes.size() / sizeof(double) + 1);
    bytes.copy(reinterpret_cast<char*>(&record_[start]), bytes.size());
  }

  Spool& spool_;
  std::vector<double> record_;
};

class Spool::Replay : public Source {
 public:
  Replay(const Spool& spool, std::vector<std::size_t> columns, std::size_t predictors,
         bool weighted, std::vector<std::size_t> keys)
      : spool_(spool),
        columns_(std::move(columns)),
        keys_(std::move(keys)),
        layout_{{}, predictors, weighted, keys_.size()} {
    std::vector<ColumnType> types = spool.layout_.types;
    if (spool.layout_.weighted) types.push_back({Quantity::number, 0x1p-53});
    for (const auto j : columns_) layout_.types.push_back(types.at(j));
    if (columns_.size() < predictors + (weighted ? 1 : 0) ||
        std::ranges::any_of(keys_, [&](auto j) { return j >= spool.layout_.keys; })) {
      throw std::invalid_argument("these columns were not kept");
    }
    if (weighted) layout_.types.pop_back();
    for (auto& j : keys_) j += types.size();
    stored_ = types.size() + spool.layout_.keys;
  }

  [[nodiscard]] const Layout& layout() const override { return layout_; }
  std::size_t plan(std::size_t /*products_per_row*/) override {
    return spool_.records_.size() / records_per_piece;
  }
  bool claim(Piece& piece) override {
    piece.begin = piece.number * records_per_piece;
    piece.end = std::min(piece.begin + records_per_piece, spool_.records_.size());
    if (piece.begin >= piece.end) return false;
    claimed_rows_ = spool_.records_[piece.begin].first_row;
    return true;
  }
  [[nodiscard]] std::uint64_t progress() const override { return claimed_rows_; }
  std::unique_ptr<Reader> reader() override { return std::make_unique<RecordReader>(*this); }

 private:
  class RecordReader : public Reader {
   public:
    explicit RecordReader(const Replay& source) : source_(source), texts_(source.stored_) {}

    std::size_t open(const Piece& piece) override {
      left_ = std::span(source_.spool_.records_).subspan(piece.begin, piece.end - piece.begin);
      return left_.back().first_row + left_.back().rows - left_.front().first_row;
    }

    const Block* next() override {
      if (left_.empty()) return nullptr;
      const Record record = left_.front();
      left_ = left_.subspan(1);
      values_.resize(record.bytes / sizeof(double));
      if (!move_all(pread, source_.spool_.descriptor_, std::as_writable_bytes(std::span(values_)),
                    record.offset)) {
        throw std::length_error("the temporary file has shrunk");
      }
      const std::vector<KeyColumn> stored = parse(record.rows);
      columns_.clear();
      keys_.clear();
      for (const auto j : source_.columns_) columns_.push_back(stored[j].numbers);
      for (const auto j : source_.keys_) keys_.push_back(stored[j]);
      const Layout& layout = source_.layout_;
      block_ = {record.first_row,
                record.rows,
                std::span(columns_).first(layout.types.size()),
                layout.weighted ? columns_.back().hi : nullptr,
                {},
                keys_};
      return &block_;
    }

   private:
    std::vector<KeyColumn> parse(std::size_t rows) {
      std::vector<KeyColumn> stored(source_.stored_);
      const double* next = values_.data();
      for (std::size_t j = 0; j < stored.size(); ++j) {
        const double form = *next++;
        const double* const first = std::exchange(next, next + rows);
        if (form != texts) {
          stored[j].numbers = {first,
                               form == two_words ? std::exchange(next, next + rows) : nullptr};
          continue;
        }
        std::size_t bytes = 0;
        texts_[j].assign(rows, {});
        for (std::size_t i = 0; i < rows; ++i) {
          if (first[i] < 0) continue;
          const auto size = static_cast<std::size_t>(first[i]);
          texts_[j][i] = {reinterpret_cast<const char*>(next) + bytes, size};
          bytes += size;
        }
        stored[j].texts = texts_[j].data();
        next += bytes / sizeof(double) + 1;
      }
      return stored;
    }

    const Replay& source_;
    std::span<const Record> left_;
    std::vector<double> values_;
    std::vector<std::vector<std::string_view>> texts_;
    std::vector<Column> columns_;
    std::vector<KeyColumn> keys_;
    Block block_;
  };

  const Spool& spool_;
  std::vector<std::size_t> columns_, keys_;
  Layout layout_;
  std::size_t stored_ = 0;
  std::uint64_t claimed_rows_ = 0;
};

std::unique_ptr<Stage::Worker> Spool::worker() { return std::make_unique<Writer>(*this); }

void Spool::finish(Layout layout) {
  layout_ = std::move(layout);
  std::ranges::sort(records_, {}, &Record::first_row);
}

std::unique_ptr<Source> Spool::source(std::vector<std::size_t> columns, std::size_t predictors,
                                      bool weighted, std::vector<std::size_t> keys) const {
  return std::make_unique<Replay>(*this, std::move(columns), predictors, weighted, std::move(keys));
}

}  // namespace sigmafit
