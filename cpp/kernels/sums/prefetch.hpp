// Fetches the next block from memory while the arithmetic on this one runs.
#pragma once

#include "base/lanewise.hpp"
#include "kernels/sums/entry.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// The values are those of __builtin_prefetch.
enum class Cache : std::uint8_t { second = 2, first = 3 };

/// A loop's share of the upcoming memory.
struct Fetch {
  const char* next;
  std::size_t stride;

  template <Cache Into = Cache::first>
  SIGMAFIT_INLINE void step() {
    __builtin_prefetch(next, 0, static_cast<int>(Into));
    next += stride;
  }
};

/// Deals the upcoming memory out evenly, because CPUs drop prefetches that come in bursts.
class Prefetcher {
 public:
  /// `steps` is about how many will be taken in all.
  Prefetcher(Upcoming upcoming, std::size_t steps)
      : span_(upcoming.spans), end_(span_ + upcoming.count) {
    constexpr std::size_t cache_line = 64;
    std::size_t bytes = 0;
    for (std::size_t i = 0; i < upcoming.count; ++i) bytes += span_[i].bytes;
    if (bytes > 0) stride_ = lesser((bytes + steps - 1) / steps, cache_line);
  }

  Fetch take(std::size_t steps) {
    if (span_ != end_ && offset_ >= span_->bytes) {
      ++span_;
      offset_ = 0;
    }
    if (span_ == end_) return {reinterpret_cast<const char*>(this), 0};
    const Fetch fetch{span_->start + offset_, stride_};
    offset_ += steps * stride_;
    return fetch;
  }

 private:
  const MemorySpan* span_;
  const MemorySpan* end_;
  std::size_t offset_ = 0;
  std::size_t stride_ = 0;
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
