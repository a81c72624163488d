#pragma once

#include <cstddef>
#include <utility>

namespace sigmafit {

/// Doubles that start as 0. Growing neither copies them nor touches the new ones, where the system
/// can move pages.
class ZeroedArray {
 public:
  ZeroedArray() = default;
  ZeroedArray(ZeroedArray&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), bytes_(std::exchange(other.bytes_, 0)) {}
  ZeroedArray& operator=(ZeroedArray&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~ZeroedArray();

  [[nodiscard]] double* data() const { return static_cast<double*>(data_); }

  /// Throws TooLarge, for which `contents` says what they are.
  void grow_to(std::size_t count, const char* contents);

 private:
  void* data_ = nullptr;
  std::size_t bytes_ = 0;
};

}  // namespace sigmafit
