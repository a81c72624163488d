#include "sources/csv/records.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "kernels/dispatch.hpp"
#include "sources/csv/cell.hpp"

namespace sigmafit {
namespace {

/// `#N/A` and `#DIV/0!` are cells, not comments.
bool starts_like_comment(std::string_view record) {
  const auto is_letter = [](char c) { return c >= 'A' && c <= 'Z'; };
  return record.starts_with('#') && !(record.size() > 1 && is_letter(record[1])) &&
         !record.starts_with("#n/a");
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
  flaw_.reset();
}

Record Records::record(std::size_t r) const {
  const std::uint32_t start = r == 0 ? 0 : index_.records[r - 1];
  return {start, index_.records[r] - start};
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

std::size_t Records::whole_lines() const {
  const std::uint32_t* quoted = index_.multiline;
  const auto* in_tail =
      std::lower_bound(quoted, quoted + index_.multiline_count, tail_record().start);
  return count() + static_cast<std::size_t>(in_tail - quoted);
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

void Records::find_rows(const RowShape& shape) {
  std::uint32_t* const rows = row_storage_.reserve(0);
  std::size_t found = 0;
  const std::uint32_t runaway = first_runaway_quote();
  for (std::size_t r = 0; r < count() && !flaw_; ++r) {
    const Record current = record(r);
    const std::string_view text = text_of(current);
    if (runaway < current.start + current.fields) {
      flaw_ = {"open_quote", current, runaway - current.start};
    } else if (text.size() > max_record_bytes) {
      flaw_ = {"long_record", current, 0};
    } else if (!is_blank(text)) {
      const auto excess = Record{static_cast<std::uint32_t>(current.start + shape.width),
                                 current.fields - shape.width};
      const bool fits = current.fields == shape.width ||
                        (current.fields > shape.width && is_blank(text_of(excess)));
      if (starts_like_comment(text) && (shape.starts_with_value || !fits)) continue;
      if (fits) {
        rows[found++] = current.start;
      } else {
        flaw_ = {"width", current, current.fields};
      }
    }
  }
  rows_ = {rows, found};
}

}  // namespace sigmafit
