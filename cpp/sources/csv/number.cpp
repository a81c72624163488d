#include <cmath>
#include <cstdlib>
#include <limits>

#include "sources/csv/cell.hpp"
#include "sources/csv/scanner.hpp"

namespace sigmafit {
namespace {

bool take_any(Scanner& in, const std::vector<std::string>& marks) {
  return std::ranges::any_of(marks, [&](const std::string& mark) { return in.take(mark); });
}

/// The digits before the decimal mark. Groups have three digits, or two before the last as in
/// India, so that `1,5` is never taken for 15.
bool take_whole_part(Scanner& in, const CellFormat& format, std::string& digits) {
  digits = in.take_digits();
  if (digits.empty() || digits.size() > 3 || digits[0] == '0') return true;
  std::size_t group = 3;
  for (Scanner ahead = in;; in = ahead) {
    const bool marked = (format.thousands != 0 && ahead.take(format.thousands)) ||
                        take_any(ahead, format.spelling->spacers);
    if (!marked || !ahead.at_digit()) return group == 3;
    const std::string_view more = ahead.take_digits();
    group = more.size();
    if (group != 2 && group != 3) return false;
    digits += more;
  }
}

double to_double(std::string digits, long long exponent) {
  if (digits.size() <= 15 && std::abs(exponent) <= 22) {
    // The digits and the power are both exact, so the one operation rounds correctly.
    double value = 0;
    for (const char digit : digits) value = value * 10 + (digit - '0');
    double power = 1;
    for (auto i = std::abs(exponent); i > 0; --i) power *= 10;
    return exponent < 0 ? value / power : value * power;
  }
  // Without a decimal mark, the text reads the same in every locale.
  digits += 'e' + std::to_string(exponent);
  return std::strtod(digits.c_str(), nullptr);
}

std::optional<double> take_magnitude(Scanner& in, const CellFormat& format) {
  if (!in.at_digit() && (in.take_word("infinity") || in.take_word("inf"))) {
    return std::numeric_limits<double>::infinity();
  }
  std::string digits;
  if (!take_whole_part(in, format, digits)) return std::nullopt;
  const std::string_view fraction = in.take(format.decimal) ? in.take_digits() : "";
  if (format.doubts_groups && fraction.size() == 3 && !digits.empty() && digits.size() <= 3 &&
      digits[0] != '0' && in.rest.find_first_of("eE") == std::string_view::npos) {
    return std::nullopt;
  }
  digits += fraction;
  if (digits.empty()) return std::nullopt;

  long long exponent = 0;
  if (Scanner ahead = in; ahead.take('e') || ahead.take('E')) {
    const bool negative = !ahead.take('+') && ahead.take('-');
    if (ahead.at_digit()) {
      constexpr long long beyond_any_text = 1'000'000'000;
      for (const char digit : ahead.take_digits()) {
        exponent = std::min(exponent * 10 + (digit - '0'), beyond_any_text);
      }
      if (negative) exponent = -exponent;
      in = ahead;
    }
  }
  return to_double(std::move(digits), exponent - static_cast<long long>(fraction.size()));
}

}  // namespace

std::optional<double> read_number(std::string_view text, const CellFormat& format) {
  // Accountants write negative amounts in brackets.
  bool negative = text.starts_with('(') && text.ends_with(')');
  bool has_sign = negative;
  Scanner in{negative ? text.substr(1, text.size() - 2) : text};
  const auto take_sign = [&] {
    if (has_sign || in.at_digit()) return;
    negative = take_any(in, format.spelling->minus_signs);
    has_sign = negative || in.take('+');
  };
  const auto take_gap = [&] { in.take_spaces() || take_any(in, format.spelling->spacers); };

  take_sign();
  bool has_symbol = in.take(format.symbol);
  if (has_symbol) {
    take_gap();
    take_sign();
  }
  const auto magnitude = take_magnitude(in, format);
  if (!magnitude) return std::nullopt;
  if (!has_symbol && !in.rest.empty()) {
    take_gap();
    has_symbol = in.take(format.symbol);
    if (!has_symbol) return std::nullopt;
  }
  // Among percentages, a bare 0.7 could mean 70% or 0.7%.
  if (!in.rest.empty() || (format.symbol == "%" && !has_symbol && *magnitude != 0)) {
    return std::nullopt;
  }
  return negative ? -*magnitude : *magnitude;
}

}  // namespace sigmafit
