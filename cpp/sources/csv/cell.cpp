#include "sources/csv/cell.hpp"

#include <array>
#include <cmath>
#include <limits>

#include "kernels/dispatch.hpp"
#include "pass/levels.hpp"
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

/// Texts that start and end like this are neither trimmed, nor quoted, nor missing.
class PlainKeys {
 public:
  explicit PlainKeys(const Spelling& spelling) {
    for (const char c : {' ', '\t', '\r', '"'}) lengths_[static_cast<unsigned char>(c)] = ~0U;
    for (const auto* markers : {&spelling.missing_texts, &spelling.missing_unquoted}) {
      for (const std::string& marker : *markers) lengths_[place_of(marker[0])] |= bit_of(marker);
    }
  }

  [[nodiscard]] bool holds(std::string_view raw) const {
    return !raw.empty() && (lengths_[place_of(raw.front())] & bit_of(raw)) == 0 &&
           static_cast<unsigned char>(raw.back()) > '"';
  }

 private:
  static std::size_t place_of(char c) { return static_cast<unsigned char>(to_lower(c)); }
  static std::uint32_t bit_of(std::string_view text) { return 1U << text.size() % 32; }

  std::array<std::uint32_t, 256>
      lengths_{};  ///< by first letter, those of texts that are not plain
};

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

bool Spelling::is_missing(std::string_view text, bool is_quoted) const {
  const auto spells = [&](const std::string& marker) { return equals_ignoring_case(text, marker); };
  return text.empty() || std::ranges::any_of(missing_texts, spells) ||
         (!is_quoted && std::ranges::any_of(missing_unquoted, spells));
}

bool is_ascii(std::string_view text) {
  unsigned char bits = 0;
  for (const char c : text) bits |= static_cast<unsigned char>(c);
  return bits < 0x80;
}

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
  if (spelling.is_missing(text)) return DD{missing, 0};
  if (format.is_truth && equals_ignoring_case(text, "true")) return DD{1, 0};
  if (format.is_truth && equals_ignoring_case(text, "false")) return DD{0, 0};
  if (format.quantity != Quantity::number) return read_time(text, format.time_format);
  const auto number = read_number(text, format);
  if (!number) return std::nullopt;
  return DD{std::ranges::count(spelling.missing_values, *number) != 0 ? missing : *number, 0};
}

std::size_t read_column(const Cells& cells, const CellFormat& format, double* hi, double* lo) {
  const bool is_time = format.quantity != Quantity::number;
  // With no mark to look for, the kernel reads whole numbers and leaves the rest.
  const char point = format.doubts_groups ? '\xFF' : format.decimal;
  const bool by_kernel = !is_time && format.symbol.empty();
  const bool any_left =
      !by_kernel || kernel().text.parse_decimals(cells, point, powers_of_ten(), hi);
  std::size_t read = any_left ? 0 : cells.count;
  for (; read < cells.count; ++read) {
    if (by_kernel && !std::isnan(hi[read])) continue;
    auto value = read_cell(cell_at(cells, read), format);
    if (!value && format.is_lenient) value = DD{HUGE_VAL, 0};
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
  if (recoded_.size() > 100'000) recoded_.clear();
  if (levels_.size() > 100'000) levels_.clear();
}

std::string_view KeyReader::as_level(std::string_view text, const CellFormat& format) {
  const bool is_whole = std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
  if (is_whole && format.spelling->missing_values.empty()) return text;
  const auto [known, is_new] = levels_.try_emplace(std::string(text));
  if (is_new) {
    const auto value = text == "." ? DD{missing, 0} : read_cell(text, format);
    const bool is_digits = text.find_first_not_of("0123456789", 1) == std::string_view::npos &&
                           (is_whole || text[0] == '-');
    // Programs write a sign after an exponent's letter, so 38259E50 is a code.
    const std::size_t letter = text.find_first_of("eE");
    const bool is_code =
        letter < text.size() - 1 && text[letter + 1] >= '0' && text[letter + 1] <= '9';
    if (!value || std::isinf(value->hi) || ((is_digits || is_code) && !std::isnan(value->hi))) {
      known->second = text;
    } else if (!std::isnan(value->hi)) {
      known->second = label_of_number(*value);
    }
  }
  return known->second.empty() ? std::string_view() : known->second;
}

std::size_t KeyReader::append(const Cells& cells, const CellFormat& format, const Recode& recode) {
  if (format.quantity != Quantity::number) {
    const std::size_t before = hi_.size();
    hi_.resize(before + cells.count);
    lo_.resize(before + cells.count);
    return read_column(cells, format, hi_.data() + before, lo_.data() + before);
  }
  const PlainKeys plain(*format.spelling);
  texts_.resize(texts_.size() + cells.count);
  const auto texts = std::span(texts_).last(cells.count);
  for (std::size_t i = 0; i < cells.count; ++i) {
    const std::string_view raw = texts[i] = cell_at(cells, i);
    if (plain.holds(raw)) continue;
    std::string_view text = trim_cell(raw);
    if (std::ranges::find(text, '"') != text.end()) text = unescaped_.emplace_back(unescape(raw));
    const bool is_missing = format.spelling->is_missing(text, trim_blanks(raw).starts_with('"'));
    texts[i] = is_missing ? std::string_view() : text;
  }
  for (std::string_view& text : texts.first(format.is_level ? texts.size() : 0))
    text = text.data() ? as_level(text, format) : text;
  for (std::string_view& text : texts.first(recode ? texts.size() : 0)) {
    if (is_ascii(text)) continue;
    std::string& known = recoded_[std::string(text)];
    text = known.empty() ? known = recode(text) : known;
  }
  return cells.count;
}

KeyColumn KeyReader::column() const {
  return {{hi_.data(), lo_.data()}, texts_.empty() ? nullptr : texts_.data()};
}

}  // namespace sigmafit
