#pragma once

#include <cstdlib>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

namespace sigmafit {

/// Hands out zeros that never move, to any thread. They come from a few large allocations, which
/// can have huge pages, and last as long as this does.
class Slabs {
 public:
  double* take(std::size_t count);

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<double, decltype(&std::free)>> slabs_;
  std::span<double> left_;
  std::size_t taken_ = 0;
};

}  // namespace sigmafit
