#pragma once

#include <cstddef>

namespace sigmafit {

/// The processors that this process may use, given its affinity and its container's CPU quota.
std::size_t default_threads();

}  // namespace sigmafit
