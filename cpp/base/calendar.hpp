#pragma once

#include <cstdint>

namespace sigmafit {

/// Days from 1970-01-01 to the first day of the month that starts `months` months after it, in
/// the proleptic Gregorian calendar.
constexpr std::int64_t days_before_month(std::int64_t months) {
  // Years that start in March end with the leap day, and every 400 of them are alike.
  constexpr std::int64_t months_per_era = 4800;
  constexpr std::int64_t days_per_era = 146097;
  constexpr std::int64_t days_to_march_2000 = 11017;
  const std::int64_t since_march_2000 = months - (30 * 12 + 2);
  const std::int64_t within = (since_march_2000 % months_per_era + months_per_era) % months_per_era;
  const std::int64_t eras = (since_march_2000 - within) / months_per_era;
  const std::int64_t year = within / 12;
  const std::int64_t month = within % 12;
  // From March, month lengths repeat 31, 30, 31, 30, 31: 153 days in five months.
  return days_to_march_2000 + eras * days_per_era + year * 365 + year / 4 - year / 100 +
         (153 * month + 2) / 5;
}

}  // namespace sigmafit
