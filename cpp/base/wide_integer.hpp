#pragma once

#include <cstdint>

#include "base/double_double.hpp"

namespace sigmafit {

/// 256 bits in two's complement.
class WideInteger {
 public:
  WideInteger() = default;
  /// value * 2^shift, for a shift below 128.
  explicit WideInteger(__int128 value, unsigned shift = 0)
      : low_(static_cast<Half>(value) << shift), high_(value >> 1U >> (127 - shift)) {}

  static WideInteger product(__int128 a, __int128 b) {
    const auto a_low = static_cast<std::uint64_t>(a);
    const auto b_low = static_cast<std::uint64_t>(b);
    WideInteger result;
    result.low_ = Half{a_low} * b_low;
    result.high_ = (a >> 64U) * (b >> 64U);
    result += WideInteger((a >> 64U) * b_low, 64);
    return result += WideInteger((b >> 64U) * a_low, 64);
  }

  WideInteger& operator+=(WideInteger other) {
    low_ += other.low_;
    high_ += other.high_ + (low_ < other.low_ ? 1 : 0);
    return *this;
  }

  [[nodiscard]] DD rounded() const {
    // Limbs of the magnitude cannot cancel, and each is a float64.
    const bool is_negative = static_cast<__int128>(high_) < 0;
    const Half low = is_negative ? -low_ : low_;
    const Half high = is_negative ? ~high_ + (low == 0 ? 1 : 0) : high_;
    const auto limb = [](Half bits) {
      return static_cast<double>(static_cast<std::int64_t>(bits & ((Half{1} << 52U) - 1)));
    };
    const DD lower = ordered_sum(limb(low >> 52U) * 0x1p52, limb(low));
    const DD upper =
        ordered_sum(limb(high >> 28U) * 0x1p156, limb(high << 24U | low >> 104U) * 0x1p104);
    const DD magnitude = widened(limb(high >> 80U) * 0x1p208) + (upper + lower);
    return is_negative ? -magnitude : magnitude;
  }

 private:
  using Half = unsigned __int128;

  Half low_ = 0, high_ = 0;
};

}  // namespace sigmafit
