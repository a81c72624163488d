// From a source to its Moments, in whatever precision the data need.
#pragma once

#include "moments/moments_sink.hpp"

namespace sigmafit {

/// Wide data in memory is first summed with rounded products, which are kept if they
/// prove good enough. The choice depends on the input alone. The degree must be at least 1.
Moments accumulate(Source& source, std::size_t degree, Missing missing, const Schedule& schedule);

/// Whether that would try rounded products first.
bool is_worth_rounding(const Source& source, std::size_t degree);

}  // namespace sigmafit
