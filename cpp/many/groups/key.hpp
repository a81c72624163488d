// Keys as the table knows them: a word, and unless that is the whole key, its bytes.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace sigmafit {

constexpr std::size_t max_key_bytes = (std::size_t{1} << 24U) - 1;

/// Spreads a word's information over all its bits.
constexpr std::uint64_t scrambled(std::uint64_t word) {
  constexpr std::uint64_t golden = 0x9E3779B97F4A7C15U;  // 2^64 over the golden ratio
  word *= golden;
  return (word ^ word >> 32U) * golden;
}

/// Calls visit(offset, piece) for integers that cover the bytes, the last of which may overlap the
/// one before. Keys are mostly so short that a call of the C library would take longer.
template <class Visit>
[[gnu::always_inline]] inline void for_each_piece(std::string_view bytes, Visit visit) {
  const auto cover = [&](auto piece) __attribute__((always_inline)) {
    for (std::size_t offset = 0;; offset += sizeof piece) {
      const bool is_last = offset + sizeof piece >= bytes.size();
      if (is_last) offset = bytes.size() - sizeof piece;
      std::memcpy(&piece, bytes.data() + offset, sizeof piece);
      visit(offset, piece);
      if (is_last) return;
    }
  };
  if (bytes.size() >= 8) return cover(std::uint64_t{});
  if (bytes.size() >= 4) return cover(std::uint32_t{});
  if (!bytes.empty()) cover(std::uint8_t{});
}

inline void copy_bytes(std::string_view bytes, char* to) {
  for_each_piece(bytes, [to](std::size_t offset, auto piece) {
    std::memcpy(to + offset, &piece, sizeof piece);
  });
}

inline bool same_bytes(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  std::uint64_t differences = 0;
  for_each_piece(a, [&](std::size_t offset, auto piece) {
    auto other = piece;
    std::memcpy(&other, b.data() + offset, sizeof other);
    differences |= static_cast<std::uint64_t>(piece ^ other);
  });
  return differences == 0;
}

/// One integer is its own word, and has no bytes. Other keys' words are hashes of their bytes:
/// for each column, an integer's eight, or a text's four of length and then its own.
struct Key {
  std::uint64_t word;
  std::string_view bytes;

  static Key of_bytes(std::string_view bytes) {
    std::uint64_t hash = bytes.size();
    for_each_piece(bytes, [&](std::size_t, std::uint64_t piece) {
      hash = scrambled(hash ^ hash >> 29U ^ piece);
    });
    return {hash, bytes};
  }
};

}  // namespace sigmafit
