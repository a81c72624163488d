#include "sources/csv/csv_source.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>
#include <utility>

#include "base/file.hpp"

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

}  // namespace

class CsvSource::CsvReader : public Source::Reader {
 public:
  explicit CsvReader(CsvSource& source)
      : source_(source),
        table_(source.table_),
        parts_{Part{Records(table_.dialect)}, Part{Records(table_.dialect)}},
        columns_(table_.columns.size()),
        keys_(table_.keys.size()) {}

  std::size_t open(const Piece& piece) override {
    row_ = row_count_ = 0;
    error_.reset();
    source_.turns_.take(
        piece.number, [&] { index_body(piece); }, [&] { return take_over(source_.relay_); });
    return row_count_;
  }

  /// An error is held back until the rows before it are consumed, since one of them may be worse.
  const Block* next() override {
    const std::size_t first = row_;
    const std::size_t wanted = std::min(block_rows_for(source_.layout_), row_count_ - row_);
    const std::size_t stride = column_stride(wanted);
    double* const values =
        values_.reserve(2 * columns_.size() * column_stride(std::bit_ceil(wanted)));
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

  void locate(BadValue& bad) override {
    const CsvColumn& column = bad.column < columns_.size()
                                  ? table_.columns[bad.column]
                                  : table_.keys[bad.column - columns_.size()];
    BadText text = error_at(TextProblem::bad_value, bad.row - first_row_, column.field);
    text.value_problem = bad.problem;
    text.expression = bad.expression;
    if (column.format.is_lenient && !read_cell(text.cell, column.format))
      text.problem = TextProblem::not_a_value;
    throw BadText(std::move(text));
  }

 private:
  struct Part {
    Records records;
    std::uint64_t first_line = 0, offset = 0;

    [[nodiscard]] BadText error(TextProblem problem, std::string_view text, std::size_t field,
                                std::string_view cell) const {
      BadText bad(problem);
      bad.line = first_line + records.lines_before(cell);
      bad.offset = offset + static_cast<std::size_t>(text.data() - records.whole_text().data());
      bad.field = field;
      bad.cell = cell.substr(0, 200);
      bad.record = text.substr(0, 2000);
      return bad;
    }

    [[nodiscard]] BadText error(TextProblem problem, Record record, std::size_t field) const {
      const std::string_view text = records.text_of(record);
      return error(problem, text, field,
                   field < record.fields ? records.cell(record.start, field) : text);
    }

    void add_to(CsvNotes& notes) const {
      const auto line_of = [&](std::size_t r) {
        return first_line + records.lines_before_record(r);
      };
      notes.next_line += records.whole_lines();
      notes.passed_over_count += records.passed_over().size();
      for (const auto r : records.passed_over()) {
        if (notes.passed_over.size() < 1000) notes.passed_over.push_back(line_of(r));
      }
      for (const auto r : records.totals()) {
        if (notes.totals.size() == 16) break;
        notes.totals.emplace_back(line_of(r), records.text_of(records.record(r)));
      }
    }
  };

  /// The record that spans the boundary with the piece before, and the rest of the piece.
  Part& seam() { return parts_[0]; }
  Part& body() { return parts_[1]; }

  void index_body(const Piece& piece) {
    const std::size_t full = source_.piece_bytes_;
    const auto* file = std::get_if<FileRange>(&source_.bytes_);
    std::size_t size = piece.end - piece.begin;
    char* text = body().records.allocate(size + 1);
    if (file == nullptr) {
      static_cast<const std::string_view*>(piece.contents.get())->copy(text, size);
    } else if (!move_all(pread, file->descriptor, std::span(text, size),
                         file->begin + piece.begin)) {
      throw BadText(TextProblem::shrank);
    }
    is_last_ = size < full;
    if (is_last_) text[size++] = table_.dialect.terminator;
    text_ = {text, size};
    seam_bytes_ = guess_record_start(text_, table_.dialect);
    body().records.scan(seam_bytes_, size);
    body().records.find_rows(table_.shape);
    is_ascii_ = !table_.find_recoding || is_ascii(text_);
  }

  void index_seam(const std::string& unfinished, std::size_t bytes) {
    char* text = seam().records.allocate(unfinished.size() + bytes);
    text_.copy(std::ranges::copy(unfinished, text).out, bytes);
    seam().records.scan(0, unfinished.size() + bytes);
    seam().records.find_rows(table_.shape);
  }

  /// Returns whether there is anything to hand on.
  bool take_over(Relay& relay) {
    index_seam(relay.unfinished, seam_bytes_);
    const bool guessed_right = seam().records.tail().empty();
    if (!guessed_right) {
      if (seam_bytes_ < text_.size()) index_seam(relay.unfinished, text_.size());
      body().records.scan(0, 0);
    }
    first_row_ = relay.row;
    for (Part& part : parts_) {
      part.first_line = relay.notes.next_line;
      part.offset = std::exchange(relay.offset, relay.offset + part.records.whole_text().size());
      part.add_to(relay.notes);
      if (error_) continue;
      row_count_ += part.records.rows().size();
      if (const auto& flaw = part.records.flaw()) {
        error_ = part.error(flaw->problem, flaw->record, flaw->field);
      }
    }
    relay.row += row_count_;

    if (table_.find_recoding && !relay.recode && !(is_ascii_ && is_ascii(relay.unfinished))) {
      const std::string whole =
          std::string(seam().records.whole_text()).append(body().records.whole_text());
      if (!is_ascii(whole)) relay.recode = table_.find_recoding(whole);
    }
    recode_ = relay.recode.value_or(nullptr);

    const Part& last = guessed_right ? body() : seam();
    const Records& ending = last.records;
    const std::string_view tail = ending.tail();
    if (!error_ && (tail.size() > max_record_bytes || (is_last_ && !tail.empty()))) {
      const Record record = ending.tail_record();
      const std::size_t finished = record.fields == 0 ? 0 : ending.text_of(record).size() + 1;
      const std::string_view cell = tail.substr(finished);
      const bool is_open = cell.find(table_.dialect.terminator) != std::string_view::npos;
      error_ = last.error(is_open ? TextProblem::open_quote : TextProblem::long_record, tail,
                          record.fields, cell);
    }
    relay.unfinished = tail;
    return !error_;
  }

  std::pair<Part&, std::size_t> place_of(std::size_t row) {
    const std::size_t seam_rows = seam().records.rows().size();
    if (row < seam_rows) return {seam(), row};
    return {body(), row - seam_rows};
  }

  BadText error_at(TextProblem problem, std::size_t row, std::size_t field) {
    const auto [part, index] = place_of(row);
    const Records& records = part.records;
    return part.error(problem, records.record_from(records.rows()[index]), field);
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
      error_ = error_at(TextProblem::not_a_value, row_count_, field);
    };
    for (std::size_t j = 0; j < columns_.size(); ++j) {
      double* hi = values + j * stride;
      convert(table_.columns[j].field, [&](const Cells& cells) {
        return read_column(cells, table_.columns[j].format, hi, hi + columns_.size() * stride);
      });
    }
    for (std::size_t j = 0; j < keys_.size(); ++j) {
      convert(table_.keys[j].field, [&](const Cells& cells) {
        return keys_[j].append(cells, table_.keys[j].format, recode_);
      });
    }
    row_ += count;
  }

  CsvSource& source_;
  const CsvTable& table_;
  std::array<Part, 2> parts_;
  std::string_view text_;
  std::size_t seam_bytes_ = 0;
  bool is_last_ = false, is_ascii_ = true;
  Recode recode_;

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
      layout_{{}, table_.predictors, table_.weighted, table_.keys.size()},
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
  }
  relay_.notes.next_line = table_.first_line;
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
    auto text = std::get<Stream>(bytes_)(piece_bytes_);
    size = std::min(text->size(), piece_bytes_);
    piece.contents = std::move(text);
  }
  piece.begin = claimed_bytes_;
  piece.end = claimed_bytes_ += size;
  exhausted_ = size < piece_bytes_;
  return true;
}

std::unique_ptr<Source::Reader> CsvSource::reader() { return std::make_unique<CsvReader>(*this); }

}  // namespace sigmafit
