#include <array>
#include <cstdint>

#include "base/calendar.hpp"
#include "sources/csv/cell.hpp"
#include "sources/csv/scanner.hpp"

namespace sigmafit {
namespace {

constexpr std::array<std::string_view, 12> month_names{
    "january", "february", "march",     "april",   "may",      "june",
    "july",    "august",   "september", "october", "november", "december"};
constexpr std::array<std::string_view, 7> day_names{"monday", "tuesday",  "wednesday", "thursday",
                                                    "friday", "saturday", "sunday"};

class TimeReader {
 public:
  explicit TimeReader(std::string_view text) : in_{text} {}

  std::optional<DD> read(std::string_view format) {
    for (std::size_t i = 0; i < format.size(); ++i) {
      if (format[i] != '%' || i + 1 == format.size()) {
        if (!(format[i] == ' ' ? in_.take_spaces() : in_.take(format[i]))) return std::nullopt;
        continue;
      }
      // Fields that touch, as in 20240131, must be written in full.
      const bool touches =
          format.substr(i + 2).starts_with('%') || (i >= 2 && format[i - 2] == '%');
      if (!take_directive(format[i + 1], touches, format.substr(i + 2))) return std::nullopt;
      ++i;
    }
    if (!in_.rest.empty() && (has_clock_ || !take_clock(format.empty()))) return std::nullopt;
    return in_.rest.empty() ? nanoseconds() : std::nullopt;
  }

 private:
  bool take_number(int& value, std::size_t fewest, std::size_t most, int least, int greatest) {
    const std::string_view digits = in_.take_digits(most);
    value = 0;
    for (const char digit : digits) value = value * 10 + (digit - '0');
    return digits.size() >= fewest && value >= least && value <= greatest;
  }

  /// Returns the name's place, counted from 1, or 0. Three letters of it will do.
  template <std::size_t Count>
  int take_name(const std::array<std::string_view, Count>& names) {
    for (std::size_t i = 0; i < Count; ++i) {
      if (!in_.take_word(names[i].substr(0, 3))) continue;
      if (!in_.take_word(names[i].substr(3)) && names[i] == "september") in_.take_word("t");
      return static_cast<int>(i) + 1;
    }
    return 0;
  }

  bool take_directive(char directive, bool touches, std::string_view later) {
    const std::size_t fewest = touches ? 2 : 1;
    switch (directive) {
      case 'Y': return take_number(year_, 4, 4, 1, 9999);
      case 'y': {
        const bool found = take_number(year_, 2, 2, 0, 99);
        year_ += year_ < 69 ? 2000 : 1900;  // as POSIX has it
        return found;
      }
      case 'm': return take_number(month_, fewest, 2, 1, 12);
      case 'b':
      case 'B': month_ = take_name(month_names); return month_ != 0;
      case 'd': return take_number(day_, fewest, 2, 1, 31);
      case 'j': months_spanned_ = 12; return take_number(day_, touches ? 3 : 1, 3, 1, 366);
      case 'a':
      case 'A': return take_name(day_names) != 0;
      case 'H': has_clock_ = true; return take_number(hour_, fewest, 2, 0, 23);
      case 'I': has_clock_ = has_short_clock_ = true; return take_number(hour_, fewest, 2, 1, 12);
      case 'M': return take_number(minute_, fewest, 2, 0, 59);
      case 'S':
        return take_number(second_, fewest, 2, 0, 60) &&
               (later.find("%f") != std::string_view::npos || !in_.take('.') || take_fraction());
      case 'f': return take_fraction();
      case 'p': return take_meridiem();
      case 'z': return take_zone();
      case '%': return in_.take('%');
      default: return false;
    }
  }

  bool take_fraction() {
    const std::size_t before = in_.rest.size();
    if (!take_number(nanosecond_, 1, 9, 0, 999'999'999)) return false;
    for (std::size_t places = before - in_.rest.size(); places < 9; ++places) nanosecond_ *= 10;
    in_.take_digits();
    return true;
  }

  bool take_meridiem() {
    const bool afternoon = in_.take_word("pm");
    if (afternoon || in_.take_word("am")) half_day_ = afternoon ? 12 : 0;
    return half_day_.has_value();
  }

  bool take_zone() {
    const bool is_utc = in_.take_word("z") || in_.take_word("utc") || in_.take_word("gmt");
    const bool west = in_.take('-');
    if (!west && !in_.take('+')) return is_utc;
    int hours = 0;
    int minutes = 0;
    if (!take_number(hours, 2, 2, 0, 23)) return false;
    if ((in_.take(':') || in_.at_digit()) && !take_number(minutes, 2, 2, 0, 59)) return false;
    zone_minutes_ = (west ? -1 : 1) * (hours * 60 + minutes);
    return true;
  }

  /// H:MM[:SS[.fff]] [AM|PM] [zone]. Alone it needs its seconds, since 10:30 could be minutes.
  bool take_clock(bool alone) {
    if (!alone && !in_.take('T')) {
      in_.take(',');
      if (!in_.take_spaces()) return false;
    }
    if (!take_number(hour_, 1, alone ? 6 : 2, 0, alone ? 999'999 : 24) || !in_.take(':') ||
        !take_number(minute_, 2, 2, 0, 59)) {
      return false;
    }
    if (in_.take(':')) {
      if (!take_number(second_, 2, 2, 0, 60)) return false;
      if ((in_.take('.') || in_.take(',')) && !take_fraction()) return false;
    } else if (alone) {
      return false;
    }
    in_.take_spaces();
    if (in_.rest.empty()) return true;
    const char letter = to_lower(in_.rest[0]);
    if ((letter == 'a' || letter == 'p') && !take_meridiem()) return false;
    in_.take_spaces();
    return in_.rest.empty() || take_zone();
  }

  [[nodiscard]] std::optional<DD> nanoseconds() const {
    const std::int64_t months = std::int64_t{year_ - 1970} * 12 + month_ - 1;
    const std::int64_t day = days_before_month(months) + day_ - 1;
    if (day_ > 28 && day >= days_before_month(months + months_spanned_)) return std::nullopt;
    if (half_day_ && hour_ > 12) return std::nullopt;
    // Without AM or PM, strptime takes a 12-hour clock to show the morning.
    const int hour = half_day_ || has_short_clock_ ? hour_ % 12 + half_day_.value_or(0) : hour_;
    const std::int64_t seconds = ((day * 24 + hour) * 60 + minute_ - zone_minutes_) * 60 + second_;
    return two_product(static_cast<double>(seconds), nanoseconds_per_second) +
           DD{static_cast<double>(nanosecond_), 0};
  }

  Scanner in_;
  int year_ = 1970, month_ = 1, day_ = 1, hour_ = 0, minute_ = 0, second_ = 0, nanosecond_ = 0;
  int zone_minutes_ = 0;
  int months_spanned_ = 1;       ///< by the period within which `day_` counts
  std::optional<int> half_day_;  ///< the hour at which it starts
  bool has_clock_ = false, has_short_clock_ = false;
};

}  // namespace

std::optional<DD> read_time(std::string_view text, std::string_view format) {
  return TimeReader(text).read(format);
}

}  // namespace sigmafit
