#include "pass/csv_output.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstring>

namespace sigmafit {
namespace {

constexpr std::uint64_t zeros = 0x3030303030303030U;  ///< eight of that digit

constexpr auto needs_quotes = [] {
  std::array<bool, 256> table{};
  for (const unsigned char c : std::string_view(",;\t\"\r\n")) table[c] = true;
  return table;
}();

constexpr auto powers_of_ten = [] {
  std::array<std::uint64_t, 20> powers{1};
  for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = 10 * powers[i - 1];
  return powers;
}();

bool is_formula(std::string_view cell) {
  constexpr auto none = std::string_view::npos;
  const std::size_t first = cell.find_first_not_of(" \t\r\n");
  const char lead = first == none ? ' ' : cell[first];
  const bool is_number = cell.size() > 1 && cell.find_first_not_of("0123456789.,eE", 1) == none;
  return lead == '=' || lead == '@' || ((lead == '+' || lead == '-') && !is_number);
}

/// The digits of a number below 10^8, one in each byte, by halving all its parts at once.
std::uint64_t eight_digits(std::uint64_t number) {
  const std::uint64_t fours = number / 10'000 | number % 10'000 << 32U;
  const std::uint64_t hundreds = fours * 10'486 >> 20U & 0x0000007F0000007FU;
  const std::uint64_t twos = hundreds | (fours - 100 * hundreds) << 16U;
  const std::uint64_t tens = twos * 103 >> 10U & 0x000F000F000F000FU;
  return (tens | (twos - 10 * tens) << 8U) | zeros;
}

/// Numbers of ordinary size, in exact integers and several times as fast as `to_chars`. Returns
/// null for any other, and for a tie.
///
/// Scaled by 10^places so that neighbouring doubles are 1 to 10 apart, the texts that read back lie
/// within half that gap. A multiple of 10 among them is the shortest, and otherwise the nearest
/// whole number is.
char* write_ordinary(char* to, double value) {
  const double size = std::abs(value);
  constexpr std::uint64_t hidden_bit = std::uint64_t{1} << 52U;
  const auto bits = std::bit_cast<std::uint64_t>(size);
  if (!(size > 0x1p-8 && size < 1e15) || bits % hidden_bit == 0) return nullptr;
  const auto shift = static_cast<unsigned>(1075 - (bits >> 52U));
  const unsigned places = (shift * 78'913 >> 18U) + 1;  // that is log10(2)
  const auto scaled =
      static_cast<unsigned __int128>(bits % hidden_bit + hidden_bit) * powers_of_ten[places];
  const std::uint64_t one = std::uint64_t{1} << shift;
  const std::uint64_t half_gap = powers_of_ten[places] / 2;
  const auto whole = static_cast<std::uint64_t>(scaled >> shift % 64);
  const std::uint64_t fraction = static_cast<std::uint64_t>(scaled) & (one - 1);
  const std::uint64_t below = whole % 10 * one + fraction;
  const std::uint64_t above = 10 * one - below;
  if (below == half_gap || above == half_gap || 2 * fraction == one) return nullptr;
  // Which it is cannot be predicted, so there is no branch.
  const auto is = [](bool truth) { return static_cast<std::uint64_t>(truth); };
  const std::uint64_t nearest = whole + is(2 * fraction > one);
  const std::uint64_t rounder = whole - whole % 10 + 10 * is(above < below);
  const std::uint64_t digits =
      nearest + (rounder - nearest) * is(std::min(below, above) < half_gap);

  constexpr std::uint64_t eight = 100'000'000;
  const std::array<std::uint64_t, 6> words{zeros | digits / eight / eight << 56U,
                                           eight_digits(digits / eight % eight),
                                           eight_digits(digits % eight)};
  const char* const text = reinterpret_cast<const char*>(words.data());
  const std::size_t point = 24 - places;
  const std::size_t first = std::min<std::size_t>(7 + is(digits < eight * eight), point - 1);
  const std::size_t last = words[2] == zeros ? 1 : 2;
  const std::size_t end =
      8 * last + 8 - static_cast<std::size_t>(std::countl_zero(words[last] ^ zeros)) / 8;
  if (end <= point) return nullptr;
  *to = '-';
  to += is(value < 0);
  std::memcpy(to, text + first, 16);
  to += point - first;
  *to = '.';
  std::memcpy(to + 1, text + point, 24);
  return to + 1 + (end - point);
}

}  // namespace

char* write_text(char* to, std::string_view cell) {
  bool is_quoted = false;
  for (std::size_t i = 0; i < cell.size(); ++i) {
    is_quoted |= needs_quotes[static_cast<unsigned char>(to[i] = cell[i])];
  }
  if (cell.empty() || (!is_quoted && cell[0] >= '0' && cell[0] != '=' && cell[0] != '@'))
    return to + cell.size();
  if (is_quoted) *to++ = '"';
  if (is_formula(cell)) *to++ = '\'';
  for (const char c : cell) to = std::fill_n(to, c == '"' ? 2 : 1, c);
  if (is_quoted) *to++ = '"';
  return to;
}

char* write_number(char* to, double value) {
  if (char* const end = write_ordinary(to, value)) return end;
  // A count of 100000 must not become 1e+05.
  if (value >= 1 && value < 1e15 && value == std::floor(value))
    return std::to_chars(to, to + room_for_number, static_cast<std::int64_t>(value)).ptr;
  return std::isnan(value) ? std::copy_n("NaN", 3, to)
                           : std::to_chars(to, to + room_for_number, value).ptr;
}

}  // namespace sigmafit
