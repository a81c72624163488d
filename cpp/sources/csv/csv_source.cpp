#include "sources/csv/csv_source.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <stdexcept>
#include <system_error>

namespace sigmafit {
namespace {

/// Each thread holds a few pieces' worth of memory, and disks are saturated long before this.
constexpr std::size_t most_threads = 24;
/// Rows converted column by column while their text is in the L1 cache.
constexpr std::size_t tile_rows = 256;

std::size_t default_piece_bytes(std::size_t columns) {
  // Wide tables need enough rows in a piece to repay the merge of its sums.
  constexpr std::size_t least = (std::size_t{256} << 10U) - 4 * text_padding;
  return std::clamp(columns * 4096, least, 16 * least);
}

/// After the first line break, unless the next quote looks like the end of a quoted field.
std::size_t guess_record_start(std::string_view text, Dialect dialect) {
  constexpr std::size_t horizon = 4096;
  const auto is_break = [&](char c) { return c == dialect.separator || c == dialect.terminator; };
  std::size_t end = text.find(dialect.terminator);
  const std::size_t quote = text.substr(0, horizon).find('"', end);
  if (quote < text.size() - 1 && !is_break(text[quote - 1]) && text[quote - 1] != ' ') {
    end = text.find(dialect.terminator, quote);
  }
  return std::min(end, text.size() - 1) + 1;
}

void read_exactly(int descriptor, std::uint64_t offset, std::size_t count, char* to) {
  while (count > 0) {
    const auto got = pread(descriptor, to, count, static_cast<off_t>(offset));
    if (got == 0) throw BadText("shrank", 0, 0, {}, {});
    if (got < 0 && errno != EINTR) throw std::system_error(errno, std::generic_category());
    const auto advance = static_cast<std::size_t>(std::max<ssize_t>(got, 0));
    offset += advance;
    to += advance;
    count -= advance;
  }
}

}  // namespace

class CsvSource::CsvReader : public Source::Reader {
 public:
  explicit CsvReader(CsvSource& source)
      : source_(source),
        table_(source.table_),
        parts_{Part{Records(table_.dialect)}, Part{Records(table_.dialect)}},
        columns_(table_.columns.size()),
        keys_(table_.keys.size()) {}

  void open(const Piece& piece) override {
    row_ = row_count_ = 0;
    error_.reset();
    std::exception_ptr failure;
    const auto attempt = [&](auto step) {
      try {
        if (!failure) step();
      } catch (...) {
        failure = std::current_exception();
      }
    };
    attempt([&] { index_body(piece); });
    {
      // The relay moves on whatever happens, or later pieces would wait for ever.
      Relay& relay = source_.relay_;
      std::unique_lock lock(source_.relay_mutex_);
      source_.relay_moved_.wait(lock, [&] { return relay.piece == piece.number; });
      if (!relay.broken) attempt([&] { take_over(relay); });
      relay.broken = relay.broken || failure || error_;
      ++relay.piece;
    }
    source_.relay_moved_.notify_all();
    if (failure) std::rethrow_exception(failure);
  }

  /// An error is held back until the rows before it are consumed, since one of them may be worse.
  const Block* next() override {
    const std::size_t first = row_;
    const std::size_t wanted = std::min(block_rows_for(source_.layout_), row_count_ - row_);
    const std::size_t stride = column_stride(wanted);
    double* const values =
        values_.reserve(2 * columns_.size() * column_stride(block_rows_for(source_.layout_)));
    for (std::size_t j = 0; j < columns_.size(); ++j) {
      const bool is_time = table_.columns[j].format.quantity != Quantity::number;
      columns_[j] = {values + j * stride,
                     is_time ? values + (columns_.size() + j) * stride : nullptr};
    }
    for (KeyReader& key : keys_) key.clear();
    while (row_ < std::min(first + wanted, row_count_)) {
      convert_tile(first + wanted - row_, values + (row_ - first), stride);
    }
    if (row_ == first) {
      if (error_) throw *error_;
      return nullptr;
    }
    key_columns_.clear();
    for (const KeyReader& key : keys_) key_columns_.push_back(key.column());
    const std::size_t width = source_.layout_.types.size();
    block_ = {first_row_ + first,
              row_ - first,
              {columns_.data(), width},
              table_.weighted ? columns_[width].hi : nullptr,
              {},
              key_columns_};
    return &block_;
  }

  void locate(const BadValue& bad) override {
    const CsvColumn& column = bad.column < columns_.size()
                                  ? table_.columns[bad.column]
                                  : table_.keys[bad.column - columns_.size()];
    throw error_at(bad.what(), bad.row - first_row_, column.field);
  }

 private:
  struct Part {
    Records records;
    std::uint64_t first_line = 0;

    [[nodiscard]] BadText error(const char* problem, Record record, std::size_t field) const {
      const bool is_cell = field < record.fields;
      const std::string_view text = records.text_of(record);
      const std::string_view cell = is_cell ? records.cell(record.start, field) : text;
      return {problem, first_line + records.lines_before(cell), field, cell, text};
    }
  };

  /// The record that spans the boundary with the piece before, and the rest of the piece.
  Part& seam() { return parts_[0]; }
  Part& body() { return parts_[1]; }

  void index_body(const Piece& piece) {
    const std::size_t full = source_.piece_bytes_;
    char* text = body().records.allocate(full + 1);
    std::size_t size = 0;
    if (const auto* file = std::get_if<FileRange>(&source_.bytes_)) {
      const std::uint64_t offset = file->begin + piece.number * full;
      size = std::min<std::uint64_t>(full, file->end - offset);
      read_exactly(file->descriptor, offset, size, text);
    } else {
      size = static_cast<const std::string*>(piece.contents.get())->copy(text, full);
    }
    is_last_ = size < full;
    if (is_last_) text[size++] = table_.dialect.terminator;
    text_ = {text, size};
    seam_bytes_ = guess_record_start(text_, table_.dialect);
    body().records.scan(seam_bytes_, size);
    body().records.find_rows(table_.shape);
  }

  void index_seam(const std::string& unfinished, std::size_t bytes) {
    char* text = seam().records.allocate(unfinished.size() + bytes);
    text_.copy(std::ranges::copy(unfinished, text).out, bytes);
    seam().records.scan(0, unfinished.size() + bytes);
    seam().records.find_rows(table_.shape);
  }

  void take_over(Relay& relay) {
    index_seam(relay.unfinished, seam_bytes_);
    const bool guessed_right = seam().records.tail().empty();
    if (!guessed_right) {
      if (seam_bytes_ < text_.size()) index_seam(relay.unfinished, text_.size());
      body().records.scan(0, 0);
    }
    first_row_ = relay.row;
    for (Part& part : parts_) {
      part.first_line = relay.line;
      relay.line += part.records.whole_lines();
      if (error_) continue;
      row_count_ += part.records.rows().size();
      if (const auto& flaw = part.records.flaw()) {
        error_ = part.error(flaw->problem, flaw->record, flaw->field);
      }
    }
    relay.row += row_count_;

    const Records& ending = (guessed_right ? body() : seam()).records;
    const std::string_view tail = ending.tail();
    if (!error_ && (tail.size() > max_record_bytes || (is_last_ && !tail.empty()))) {
      const Record record = ending.tail_record();
      const std::size_t finished = record.fields == 0 ? 0 : ending.text_of(record).size() + 1;
      const std::string_view cell = tail.substr(finished);
      const bool is_open = cell.find(table_.dialect.terminator) != std::string_view::npos;
      const auto lines = std::ranges::count(tail.substr(0, finished), table_.dialect.terminator);
      error_.emplace(is_open ? "open_quote" : "long_record", relay.line + lines, record.fields,
                     cell, tail);
    }
    relay.unfinished = tail;
  }

  std::pair<Part&, std::size_t> place_of(std::size_t row) {
    const std::size_t seam_rows = seam().records.rows().size();
    if (row < seam_rows) return {seam(), row};
    return {body(), row - seam_rows};
  }

  BadText error_at(const char* problem, std::size_t row, std::size_t field) {
    const auto [part, index] = place_of(row);
    return part.error(problem, {part.records.rows()[index], table_.shape.width}, field);
  }

  void convert_tile(std::size_t most, double* values, std::size_t stride) {
    const auto [part, index] = place_of(row_);
    std::size_t count = std::min({most, tile_rows, part.records.rows().size() - index});
    const Records& records = part.records;
    const std::size_t first = index;
    const auto convert = [&](std::size_t field, auto read_cells) {
      const std::size_t read = read_cells(records.cells(first, count, field));
      if (read == count) return;
      count = read;
      row_count_ = row_ + read;
      error_ = error_at("text", row_count_, field);
    };
    for (std::size_t j = 0; j < columns_.size(); ++j) {
      double* hi = values + j * stride;
      convert(table_.columns[j].field, [&](const Cells& cells) {
        return read_column(cells, table_.columns[j].format, hi, hi + columns_.size() * stride);
      });
    }
    for (std::size_t j = 0; j < keys_.size(); ++j) {
      convert(table_.keys[j].field,
              [&](const Cells& cells) { return keys_[j].append(cells, table_.keys[j].format); });
    }
    row_ += count;
  }

  CsvSource& source_;
  const CsvTable& table_;
  std::array<Part, 2> parts_;
  std::string_view text_;
  std::size_t seam_bytes_ = 0;
  bool is_last_ = false;

  std::uint64_t first_row_ = 0;
  std::size_t row_ = 0, row_count_ = 0;  ///< within the piece
  std::optional<BadText> error_;         ///< what follows the last row

  Buffer<double> values_;
  std::vector<Column> columns_;
  std::vector<KeyReader> keys_;
  std::vector<KeyColumn> key_columns_;
  Block block_;
};

CsvSource::CsvSource(Bytes bytes, CsvTable table, std::size_t piece_bytes)
    : bytes_(std::move(bytes)),
      table_(std::move(table)),
      layout_{{}, table_.predictors, table_.weighted, {}},
      piece_bytes_(piece_bytes != 0 ? piece_bytes : default_piece_bytes(table_.columns.size())) {
  for (const auto& [field, format] : table_.columns) {
    if (field >= table_.shape.width) throw std::invalid_argument("no such field");
    layout_.types.push_back({format.quantity, format.quantity == Quantity::number ? 0x1p-53 : 0});
  }
  if (layout_.types.size() < layout_.predictors + (layout_.weighted ? 1 : 0)) {
    throw std::invalid_argument("too few columns");
  }
  if (layout_.weighted) layout_.types.pop_back();
  for (const auto& [field, format] : table_.keys) {
    if (field >= table_.shape.width) throw std::invalid_argument("no such field");
    layout_.keys.push_back(format.quantity == Quantity::number ? KeyKind::text : KeyKind::integer);
  }
  relay_.line = table_.first_line;
}

std::size_t CsvSource::plan(std::size_t /*products_per_row*/) {
  const auto* file = std::get_if<FileRange>(&bytes_);
  if (file == nullptr) return most_threads;
  return std::min<std::uint64_t>((file->end - file->begin) / piece_bytes_, most_threads);
}

bool CsvSource::claim(Piece& piece) {
  if (exhausted_) return false;
  std::size_t size = 0;
  if (const auto* file = std::get_if<FileRange>(&bytes_)) {
    size = std::min<std::uint64_t>(piece_bytes_, file->end - file->begin - claimed_bytes_);
  } else {
    auto text = std::make_shared<std::string>(std::get<Stream>(bytes_)(piece_bytes_));
    size = text->size();
    piece.contents = std::move(text);
  }
  claimed_bytes_ += size;
  exhausted_ = size < piece_bytes_;
  return true;
}

std::unique_ptr<Source::Reader> CsvSource::reader() { return std::make_unique<CsvReader>(*this); }

}  // namespace sigmafit
