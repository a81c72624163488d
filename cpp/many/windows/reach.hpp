// Which earlier rows of its group a row's fit holds, and with what weight.
#pragma once

#include <cstdint>

namespace sigmafit {

/// Nanoseconds. Dates outside the years 1678 to 2262 need more than one word.
using Time = __int128;

struct Reach {
  std::int64_t window = 0;  ///< 0 for all earlier rows
  double halflife = 0;      ///< 0 for none
  bool is_timed = false;    ///< whether those two are nanoseconds, or rows
};

}  // namespace sigmafit
