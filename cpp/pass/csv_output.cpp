#include "pass/csv_output.hpp"

#include <array>
#include <charconv>
#include <cmath>

namespace sigmafit {

void append_text(std::string& line, std::string_view cell) {
  constexpr auto none = std::string_view::npos;
  const std::size_t first = cell.find_first_not_of(" \t\r\n");
  const char lead = first == none ? ' ' : cell[first];
  const bool is_number = cell.size() > 1 && cell.find_first_not_of("0123456789.,eE", 1) == none;
  const bool is_formula =
      lead == '=' || lead == '@' || ((lead == '+' || lead == '-') && !is_number);
  const bool needs_quotes = cell.find_first_of(",;\t\"\r\n") != none;
  if (needs_quotes) line += '"';
  if (is_formula) line += '\'';
  for (const char c : cell) line.append(c == '"' ? 2 : 1, c);
  if (needs_quotes) line += '"';
}

void append_number(std::string& line, double value) {
  if (std::isnan(value)) {
    line += "NaN";
    return;
  }
  std::array<char, 32> text{};
  line.append(text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr);
}

}  // namespace sigmafit
