#include "sources/csv/records.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <utility>

#include "kernels/dispatch.hpp"
#include "sources/csv/cell.hpp"
#include "sources/csv/scanner.hpp"

namespace sigmafit {
namespace {

/// `#N/A` and `#DIV/0!` are cells, not comments.
bool starts_like_comment(std::string_view record) {
  const auto is_letter = [](char c) { return c >= 'A' && c <= 'Z'; };
  return record.starts_with('#') && !(record.size() > 1 && is_letter(record[1])) &&
         !record.starts_with("#n/a");
}

/// It may read into the text's padding, and takes no branch that depends on the label.
bool starts_like_total(const char* cell) {
  const auto word_at = [](const char* text) {
    std::uint64_t word = 0;
    std::memcpy(&word, text, sizeof word);
    return word | 0x2020202020202020U;  // in lower case
  };
  const std::uint64_t start = word_at(cell + (*cell == '"' ? 1 : 0));
  // A hyphen and a space differ only in these bits.
  const std::uint64_t either = std::uint64_t{'-' ^ ' '} << 24U;
  return std::min({(start ^ word_at("total   ")) << 24U, start ^ word_at("subtotal"),
                   (start | either) ^ word_at("sub-tota"), start ^ word_at("grand to")}) == 0;
}

/// Whether a field is one quoted text, with every quote inside it doubled.
bool is_well_quoted(std::string_view raw) {
  std::size_t quotes = 0;
  bool closed = false;
  for (const char c : raw) {
    if (c == '"') {
      if (closed) return false;
      ++quotes;
    } else if (quotes > 0 && quotes % 2 == 0) {
      if (c != ' ' && c != '\t' && c != '\r') return false;
      closed = true;
    }
  }
  return true;
}

}  // namespace

Records::Records(Dialect dialect) : dialect_(dialect) {
  constexpr char dos_end_of_file = '\x1A';
  for (const char c : {dialect.separator, ' ', '\t', '\r', '"', dos_end_of_file}) {
    is_filler_[static_cast<unsigned char>(c)] = true;
  }
}

char* Records::allocate(std::size_t bytes) {
  // Sizes vary a little from piece to piece, and each growth costs fresh pages.
  char* room = storage_.reserve(std::bit_ceil(bytes + 2 * text_padding));
  allocated_ = room + text_padding;
  std::fill_n(room, text_padding, 0);
  std::fill_n(allocated_ + bytes, text_padding, 0);
  return allocated_;
}

void Records::scan(std::size_t begin, std::size_t end) {
  text_ = {allocated_ + begin, end - begin};
  const std::size_t room = std::bit_ceil(end + text_padding);
  index_ = {ends_.reserve(room), records_.reserve(room), multiline_.reserve(room), 0, 0, 0};
  row_storage_.reserve(room);
  kernel().text.find_fields(text_.data(), text_.size(), dialect_, index_);
  rows_ = {};
  passed_over_.clear();
  totals_.clear();
  flaw_.reset();
}

Record Records::record(std::size_t r) const {
  const std::uint32_t start = r == 0 ? 0 : index_.records[r - 1];
  return {start, index_.records[r] - start};
}

Record Records::record_from(std::uint32_t start) const {
  return {start, *std::ranges::upper_bound(std::span(index_.records, count()), start) - start};
}

std::string_view Records::text_of(Record record) const {
  const std::int32_t* ends = index_.ends + record.start;
  return {text_.data() + (ends[0] + 1), text_.data() + ends[record.fields]};
}

std::string_view Records::cell(std::uint32_t start, std::size_t field) const {
  return text_of({static_cast<std::uint32_t>(start + field), 1});
}

Record Records::tail_record() const {
  const std::uint32_t start = count() == 0 ? 0 : index_.records[count() - 1];
  return {start, index_.end_count - 1 - start};
}

std::string_view Records::tail() const {
  return text_.substr(static_cast<std::size_t>(index_.ends[tail_record().start]) + 1);
}

std::size_t Records::lines_before(std::string_view cell) const {
  return static_cast<std::size_t>(std::count(text_.data(), cell.data(), dialect_.terminator));
}

std::size_t Records::lines_before_record(std::size_t r) const {
  const std::span quoted(index_.multiline, index_.multiline_count);
  const auto end = std::ranges::lower_bound(quoted, r == 0 ? 0 : index_.records[r - 1]);
  return r + static_cast<std::size_t>(end - quoted.begin());
}

bool Records::is_blank(std::string_view text) const {
  return std::ranges::all_of(text,
                             [&](char c) { return is_filler_[static_cast<unsigned char>(c)]; });
}

/// A quote that was never closed runs on to the next one, and would swallow the rows between. The
/// field that results has line breaks and is not well quoted. Returns the index of its start.
std::uint32_t Records::first_runaway_quote() const {
  const std::uint32_t tail_start = tail_record().start;
  for (std::size_t i = 0; i < index_.multiline_count && index_.multiline[i] < tail_start; ++i) {
    const std::uint32_t start = index_.multiline[i];
    if ((i == 0 || start != index_.multiline[i - 1]) && !is_well_quoted(cell(start, 0)))
      return start;
  }
  return std::numeric_limits<std::uint32_t>::max();
}

/// Whether the first and the last of its lines would be rows if quotes were plain text, as ditto
/// marks are.
bool Records::holds_rows(std::string_view text, const RowShape& shape) const {
  const auto is_row = [&](std::string_view line) {
    std::size_t fields = 0;
    for (std::size_t from = 0, to = 0; from <= line.size(); from = to + 1) {
      to = std::min(line.find(dialect_.separator, from), line.size());
      const std::string_view cell = line.substr(from, to - from);
      if (dialect_.separator == ' ' && cell.empty()) continue;
      const bool is_value = std::ranges::any_of(cell, is_digit) &&
                            std::ranges::count_if(cell, [](char c) { return c >= 'A'; }) < 4;
      if (fields++ == shape.value_field && !is_value) return false;
    }
    return fields == shape.width || (shape.is_ragged && fields > shape.width);
  };
  return shape.value_field && is_row(text.substr(0, text.find(dialect_.terminator))) &&
         is_row(text.substr(text.rfind(dialect_.terminator) + 1));
}

/// If not, it has been passed over or is a flaw.
bool Records::is_row(std::uint32_t r, const RowShape& shape) {
  const Record current = record(r);
  const std::string_view text = text_of(current);
  const Record excess{static_cast<std::uint32_t>(current.start + shape.width),
                      current.fields - shape.width};
  const bool fits =
      current.fields == shape.width ||
      (current.fields > shape.width &&
       (shape.is_ragged || (current.fields <= shape.most_fields && is_blank(text_of(excess)))));
  // Separators or quotes with nothing between them make a row of missing values.
  const bool is_nothing =
      is_blank(text) && (!fits || ((current.fields == 1 || dialect_.separator == ' ') &&
                                   text.find('"') == std::string_view::npos));
  // A spreadsheet fills a cell that is too narrow with hashes, and `#7` may well be a label.
  const bool is_comment =
      starts_like_comment(text) &&
      (!fits || text.starts_with("# ") || (shape.value_field == 0U && !text.starts_with("####")));
  if (is_nothing || is_comment) {
    passed_over_.push_back(r);
    return false;
  }
  if (!fits) flaw_ = {TextProblem::width, current, current.fields};
  return fits;
}

/// Nearly all rows have the right width, no line break in quotes, and neither a blank, a comment's
/// mark nor a total's label at their start. Lists those from record `first` on, that end by the
/// field `limit`.
std::size_t Records::take_usual_rows(std::uint32_t first, std::uint32_t limit,
                                     const RowShape& shape, std::uint32_t* rows) const {
  const std::span next_starts = std::span(index_.records, count()).subspan(first);
  const std::int32_t* const ends = index_.ends;
  const char* const text = text_.data() + 1;
  const std::size_t width = shape.width;
  const std::size_t label = shape.label_field.value_or(width);
  std::uint32_t start = record(first).start;
  for (std::size_t i = 0; i < next_starts.size(); ++i) {
    const std::uint32_t next = next_starts[i];
    const char* const row = text + ends[start];
    if (next - start != width || next > limit ||
        static_cast<unsigned char>(row[row[0] == '"' ? 1 : 0]) <= '#' ||
        static_cast<std::size_t>(ends[next] - ends[start]) > max_record_bytes ||
        (label < width && starts_like_total(text + ends[start + label]))) {
      return i;
    }
    rows[i] = std::exchange(start, next);
  }
  return next_starts.size();
}

void Records::find_rows(const RowShape& shape) {
  std::uint32_t* const rows = row_storage_.data();
  std::size_t found = 0;
  const std::uint32_t runaway = first_runaway_quote();
  std::span multiline(index_.multiline, index_.multiline_count);
  const std::size_t label_field = shape.label_field.value_or(shape.width);
  for (std::uint32_t r = 0; r < count(); ++r) {
    const std::size_t usual =
        take_usual_rows(r, multiline.empty() ? runaway : multiline.front(), shape, rows + found);
    found += usual;
    r += static_cast<std::uint32_t>(usual);
    if (r == count()) break;
    const Record current = record(r);
    const std::size_t end = current.start + current.fields;
    const std::string_view text = text_of(current);
    if (!multiline.empty() && multiline.front() < end) {
      const std::string_view quoted = cell(multiline.front(), 0);
      if (std::ranges::count(quoted, dialect_.separator) + 1 >= std::ptrdiff_t(shape.width) &&
          holds_rows(text, shape))
        flaw_ = {TextProblem::quoted_rows, current, multiline.front() - current.start};
      if (runaway < end) flaw_ = {TextProblem::open_quote, current, runaway - current.start};
      while (!multiline.empty() && multiline.front() < end) multiline = multiline.subspan(1);
    }
    if (text.size() > max_record_bytes && !flaw_) flaw_ = {TextProblem::long_record, current, 0};
    if (!flaw_ && is_row(r, shape)) {
      rows[found++] = current.start;
      if (label_field < shape.width && starts_like_total(cell(current.start, label_field).data())) {
        totals_.push_back(r);
      }
    }
    if (flaw_) break;
  }
  rows_ = {rows, found};
}

}  // namespace sigmafit
