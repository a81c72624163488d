#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace sigmafit {

/// Spreads a word's information over all its bits.
constexpr std::uint64_t scrambled(std::uint64_t word) {
  constexpr std::uint64_t golden = 0x9E3779B97F4A7C15U;  // 2^64 over the golden ratio
  word *= golden;
  return (word ^ word >> 32U) * golden;
}

/// A text as two words. With its length they tell it from any other, up to `exact_bytes`.
struct Fingerprint {
  static constexpr std::size_t exact_bytes = 16;

  /// Loads overlap, so that lengths from 4 to 16 take the same branch.
  [[gnu::always_inline]] static Fingerprint of(std::string_view text) {
    const char* const start = text.data();
    const std::size_t size = text.size();
    if (size - 4 <= exact_bytes - 4) {
      const std::size_t step = size / 8 * 4;
      return {load<std::uint32_t>(start) << 32U | load<std::uint32_t>(start + step),
              load<std::uint32_t>(start + size - 4) << 32U |
                  load<std::uint32_t>(start + size - 4 - step)};
    }
    if (size == 0) return {0, 0};
    if (size < 4) {
      return {load<std::uint8_t>(start) << 8U | load<std::uint8_t>(start + size / 2),
              load<std::uint8_t>(start + size - 1)};
    }
    std::uint64_t hash = 0;
    for (std::size_t i = 0; i + 8 < size; i += 8) {
      hash = scrambled(hash ^ hash >> 29U ^ load<std::uint64_t>(start + i));
    }
    return {hash, load<std::uint64_t>(start + size - 8)};
  }

  [[nodiscard]] std::uint64_t hash(std::size_t size) const {
    const auto product = static_cast<unsigned __int128>(first ^ 0x9E3779B97F4A7C15U) *
                         ((second + size) ^ 0xBF58476D1CE4E5B9U);
    return (static_cast<std::uint64_t>(product >> 64U) ^ static_cast<std::uint64_t>(product)) *
           0x9E3779B97F4A7C15U;
  }
  bool operator==(const Fingerprint&) const = default;

  std::uint64_t first, second;

 private:
  template <class Unsigned>
  [[gnu::always_inline]] static std::uint64_t load(const char* from) {
    Unsigned value = 0;
    std::memcpy(&value, from, sizeof value);
    return value;
  }
};

}  // namespace sigmafit
