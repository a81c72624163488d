#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "base/lanes.hpp"

namespace sigmafit {

/// For large, fresh memory, whose page faults would take longer than filling it does.
void prefer_huge_pages(void* start, std::size_t bytes);

/// So many default values.
template <class T>
std::vector<T> on_huge_pages(std::size_t count) {
  std::vector<T> values;
  values.reserve(count);
  prefer_huge_pages(values.data(), count * sizeof(T));
  values.resize(count);
  return values;
}

/// Reusable, uninitialised memory, aligned for the kernels.
template <class T>
class Buffer {
 public:
  /// Room for `count` elements. Growing discards the contents.
  T* reserve(std::size_t count) {
    if (count > capacity_) {
      std::size_t bytes = count * sizeof(T) + workspace_alignment;
      storage_.reset(new std::byte[bytes]);
      void* start = storage_.get();
      prefer_huge_pages(start, bytes);
      data_ = static_cast<T*>(std::align(workspace_alignment, count * sizeof(T), start, bytes));
      capacity_ = count;
    }
    return data_;
  }

  [[nodiscard]] T* data() const { return data_; }

 private:
  std::unique_ptr<std::byte[]> storage_;
  T* data_ = nullptr;
  std::size_t capacity_ = 0;
};

/// A distance between columns of `rows` doubles that aligns them and spreads them over the
/// cache's sets: an odd number of cache lines.
constexpr std::size_t column_stride(std::size_t rows) { return (((rows + 7) / 8) | 1U) * 8; }

}  // namespace sigmafit
