#pragma once

#include <algorithm>
#include <string_view>

namespace sigmafit {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c; }

inline bool equals_ignoring_case(std::string_view text, std::string_view lower) {
  return std::ranges::equal(text, lower, {}, to_lower);
}

/// Takes tokens off the front of a text. Each `take` leaves it as it was if it finds none.
struct Scanner {
  std::string_view rest;

  [[nodiscard]] bool at_digit() const { return !rest.empty() && is_digit(rest[0]); }

  bool take(char wanted) {
    if (rest.empty() || rest[0] != wanted) return false;
    rest.remove_prefix(1);
    return true;
  }

  bool take(std::string_view wanted) {
    if (wanted.empty() || !rest.starts_with(wanted)) return false;
    rest.remove_prefix(wanted.size());
    return true;
  }

  bool take_word(std::string_view lower) {
    if (!equals_ignoring_case(rest.substr(0, lower.size()), lower)) return false;
    rest.remove_prefix(lower.size());
    return true;
  }

  std::string_view take_digits(std::size_t most = std::string_view::npos) {
    std::size_t count = 0;
    while (count < most && count < rest.size() && is_digit(rest[count])) ++count;
    const std::string_view digits(rest.data(), count);
    rest.remove_prefix(count);
    return digits;
  }

  bool take_spaces() {
    const bool found = take(' ');
    while (take(' ')) {
    }
    return found;
  }
};

}  // namespace sigmafit
