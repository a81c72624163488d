// Keeps some rows as they are.
#pragma once

#include <vector>

#include "pass/driver.hpp"

namespace sigmafit {

/// Rows in input order: a lot in [0, 1), both words of each column, and the weight if there is one.
///
/// Lots depend on the row number alone. The rows kept are all whose lot is below some bound, and no
/// fewer than `least` unless the source has fewer. So the `least` rows with the smallest lots are a
/// uniform sample. Throws BadValue as a fit would, but keeps rows with missing values.
std::vector<double> sample_rows(Source& source, std::size_t least, bool only_usable,
                                const Schedule& schedule);

inline std::size_t sample_width(const Layout& layout) {
  return 2 * layout.types.size() + (layout.weighted ? 2 : 1);
}

}  // namespace sigmafit
