#pragma once

#include <cstddef>
#include <exception>

namespace sigmafit {

/// Something is wrong with the data. The core knows rows and columns by number, and leaves names
/// and words to its caller.
struct Fault : std::exception {
  [[nodiscard]] const char* what() const noexcept override { return "the data cannot be used"; }

  std::size_t part = 0;  ///< which of a chain's sources; rows count from that one's first
};

}  // namespace sigmafit
