#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace sigmafit {

/// Doubles that start as 0. Growing neither copies them nor touches the new ones, where the system
/// can move pages.
class ZeroedArray {
 public:
  ZeroedArray() = default;
  ZeroedArray(const ZeroedArray& other);
  ZeroedArray(ZeroedArray&& other) noexcept { swap(other); }
  ZeroedArray& operator=(ZeroedArray other) noexcept {
    swap(other);
    return *this;
  }
  ~ZeroedArray();

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] double* data() { return pages_ ? static_cast<double*>(pages_) : few_.data(); }
  [[nodiscard]] const double* data() const {
    return pages_ ? static_cast<const double*>(pages_) : few_.data();
  }

  /// Throws TooLarge, for which `contents` says what they are.
  void grow_to(std::size_t count, const char* contents);

 private:
  void swap(ZeroedArray& other) noexcept {
    few_.swap(other.few_);
    std::swap(pages_, other.pages_);
    std::swap(bytes_, other.bytes_);
    std::swap(size_, other.size_);
  }

  std::vector<double> few_;  ///< until they are worth pages of their own
  void* pages_ = nullptr;
  std::size_t bytes_ = 0, size_ = 0;
};

}  // namespace sigmafit
