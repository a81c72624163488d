#include "many/groups/slabs.hpp"

#include <algorithm>
#include <new>

#include "base/buffer.hpp"
#include "base/machine.hpp"

namespace sigmafit {

double* Slabs::take(std::size_t count) {
  const std::scoped_lock lock(mutex_);
  if (count > left_.size()) {
    // Pages that are never used cost nothing, so slabs can grow quickly.
    constexpr std::size_t largest = std::size_t{8} << 20U;
    const std::size_t size = std::max(count, std::min(7 * taken_, largest));
    check_memory("the groups so far", static_cast<double>((taken_ + size) * sizeof(double)));
    slabs_.emplace_back(static_cast<double*>(std::calloc(size, sizeof(double))), &std::free);
    if (!slabs_.back()) throw std::bad_alloc();
    left_ = {slabs_.back().get(), size};
    prefer_huge_pages(left_.data(), left_.size_bytes());
  }
  double* const taken = left_.data();
  left_ = left_.subspan(count);
  taken_ += count;
  return taken;
}

}  // namespace sigmafit
