#pragma once

#include <cstddef>

#include "base/double_double.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// Hands out uninitialised arrays from a workspace. Without one it only measures, so that the
/// code which lays a workspace out is also the code which sizes it.
class Arena {
 public:
  explicit Arena(void* workspace) : start_(static_cast<char*>(workspace)) {}

  template <class Element>
  Element* take(std::size_t count) {
    used_ = (used_ + alignof(Element) - 1) & ~(alignof(Element) - 1);
    auto* array = start_ ? reinterpret_cast<Element*>(start_ + used_) : nullptr;
    used_ += count * sizeof(Element);
    return array;
  }

  [[nodiscard]] std::size_t used() const { return used_; }

 private:
  char* start_;
  std::size_t used_ = 0;
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
