// Keeps some rows, or all, as they are.
#pragma once

#include <vector>

#include "pass/driver.hpp"

namespace sigmafit {

/// Rows in input order: a lot in [0, 1), both words of each column, and the weight or 1.
///
/// Lots depend on `seed` and the row number alone. The rows kept are all whose lot is below some
/// bound, and no fewer than `least` unless the source has fewer; 0 keeps all. So the `least` rows
/// with the smallest lots, also of several sources, are a uniform sample. Throws BadValue as a fit
/// would, but keeps rows with missing values.
std::vector<double> sample_rows(Source& source, std::size_t least, std::uint64_t seed,
                                const Schedule& schedule);

inline std::size_t sample_width(const Layout& layout) { return 2 * layout.types.size() + 2; }

}  // namespace sigmafit
