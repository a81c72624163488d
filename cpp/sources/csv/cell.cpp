#include "sources/csv/cell.hpp"

#include <array>
#include <cmath>
#include <limits>

#include "kernels/dispatch.hpp"
#include "sources/csv/scanner.hpp"

namespace sigmafit {
namespace {

constexpr double missing = std::numeric_limits<double>::quiet_NaN();

std::string_view trim_blanks(std::string_view text) {
  const auto is_blank = [](char c) { return c == ' ' || c == '\t' || c == '\r'; };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::string_view cell_at(const Cells& cells, std::size_t i) {
  const std::int32_t* ends = cells.ends + cells.records[i] + cells.field;
  return {cells.text + (ends[0] + 1), cells.text + ends[1]};
}

bool is_missing(std::string_view text, const Spelling& spelling) {
  const auto spells = [&](const std::string& marker) { return equals_ignoring_case(text, marker); };
  return text.empty() || std::ranges::any_of(spelling.missing_texts, spells);
}

/// Points at 10^0. Each step from there adds an error of about 2^-105.
const DD* powers_of_ten() {
  constexpr std::size_t middle = decimal_exponent_limit;
  static const auto table = [] {
    std::array<DD, 2 * middle + 2> powers{};
    powers.back() = {missing, 0};
    powers[middle] = {1, 0};
    for (std::size_t i = 1; i <= middle; ++i) {
      powers[middle + i] = powers[middle + i - 1] * DD{10, 0};
      powers[middle - i] = DD{1, 0} / powers[middle + i];
    }
    return powers;
  }();
  return &table[middle];
}

}  // namespace

std::string_view trim_cell(std::string_view raw) {
  raw = trim_blanks(raw);
  if (raw.size() < 2 || raw.front() != '"' || raw.back() != '"') return raw;
  return trim_blanks(raw.substr(1, raw.size() - 2));
}

std::string unescape(std::string_view raw) {
  const std::string_view inner = trim_cell(raw);
  if (!trim_blanks(raw).starts_with('"')) return std::string(inner);
  std::string text;
  for (std::size_t i = 0; i < inner.size(); i += inner.substr(i, 2) == R"("")" ? 2 : 1) {
    text += inner[i];
  }
  return text;
}

std::optional<DD> read_cell(std::string_view raw, const CellFormat& format) {
  const std::string_view text = trim_cell(raw);
  const Spelling& spelling = *format.spelling;
  if (is_missing(text, spelling)) return DD{missing, 0};
  if (format.quantity != Quantity::number) return read_time(text, format.time_format);
  const auto number = read_number(text, format);
  if (!number) return std::nullopt;
  return DD{std::ranges::count(spelling.missing_values, *number) != 0 ? missing : *number, 0};
}

std::size_t read_column(const Cells& cells, const CellFormat& format, double* hi, double* lo) {
  const bool is_time = format.quantity != Quantity::number;
  const bool by_kernel = !is_time && format.symbol.empty();
  const bool any_left =
      !by_kernel || kernel().text.parse_decimals(cells, format.decimal, powers_of_ten(), hi);
  std::size_t read = any_left ? 0 : cells.count;
  for (; read < cells.count; ++read) {
    if (by_kernel && !std::isnan(hi[read])) continue;
    const auto value = read_cell(cell_at(cells, read), format);
    if (!value) break;
    hi[read] = value->hi;
    if (is_time) lo[read] = value->lo;
  }
  if (by_kernel) {
    for (const double marker : format.spelling->missing_values) {
      std::replace(hi, hi + read, marker, missing);
    }
  }
  return read;
}

void KeyReader::clear() {
  hi_.clear();
  lo_.clear();
  texts_.clear();
  unescaped_.clear();
}

std::size_t KeyReader::append(const Cells& cells, const CellFormat& format) {
  if (format.quantity != Quantity::number) {
    const std::size_t before = hi_.size();
    hi_.resize(before + cells.count);
    lo_.resize(before + cells.count);
    return read_column(cells, format, hi_.data() + before, lo_.data() + before);
  }
  for (std::size_t i = 0; i < cells.count; ++i) {
    const std::string_view raw = cell_at(cells, i);
    std::string_view text = trim_cell(raw);
    if (std::ranges::find(text, '"') != text.end()) text = unescaped_.emplace_back(unescape(raw));
    texts_.push_back(is_missing(text, *format.spelling) ? std::string_view() : text);
  }
  return cells.count;
}

KeyColumn KeyReader::column() const {
  return {{hi_.data(), lo_.data()}, texts_.empty() ? nullptr : texts_.data()};
}

}  // namespace sigmafit
