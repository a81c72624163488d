// Keys as the table knows them: a word, and unless that is the whole key, its bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "block.hpp"
#include "screen.hpp"

namespace sigmafit {

/// One integer is its own word, and has no bytes. Other keys' words are hashes of their bytes:
/// for each column, an integer's eight, or a text's four of length and then its own.
struct Key {
  std::uint64_t word;
  std::string_view bytes;

  static Key of_bytes(std::string_view bytes) {
    return {std::hash<std::string_view>{}(bytes), bytes};
  }
};

constexpr std::size_t max_key_bytes = (std::size_t{1} << 24U) - 1;

/// Spreads a word's information over all its bits.
constexpr std::uint64_t scrambled(std::uint64_t word) {
  constexpr std::uint64_t golden = 0x9E3779B97F4A7C15U;  // 2^64 over the golden ratio
  word *= golden;
  return (word ^ word >> 32U) * golden;
}

inline bool is_one_integer(std::span<const KeyKind> kinds) {
  return kinds.size() == 1 && kinds[0] == KeyKind::integer;
}

/// Makes keys from row numbers alone: one of `folds`, or else 1 for a `holdout` share and 0.
struct Dealing {
  std::uint64_t folds = 0;
  double holdout = 0;
  std::uint64_t seed = 0;
};

/// The keys of a block's rows.
class BlockKeys {
 public:
  /// Throws BadValue for a number that is not whole, and for a missing key if `missing` says so.
  void read(const Block& block, Missing missing);
  void deal(std::uint64_t first_row, std::size_t rows, const Dealing& dealing);

  /// The rows that have a key, and their keys.
  [[nodiscard]] std::size_t count() const { return words_.size(); }
  [[nodiscard]] std::size_t row(std::size_t i) const { return rows_.empty() ? i : rows_[i]; }
  [[nodiscard]] Key key(std::size_t i) const {
    if (ends_.empty()) return {words_[i], {}};
    return {words_[i], {bytes_.data() + ends_[i], bytes_.data() + ends_[i + 1]}};
  }
  [[nodiscard]] bool has_bytes() const { return !ends_.empty(); }

 private:
  void find_rows(const Block& block, Missing missing);

  std::vector<std::uint32_t> rows_;  ///< empty if it is all of them
  std::vector<std::uint64_t> words_;
  std::vector<std::size_t> ends_;
  std::string bytes_;
};

/// Numbers keys in the order in which they arrive.
class KeyIndex {
 public:
  [[nodiscard]] std::size_t size() const { return words_.size(); }
  [[nodiscard]] Key key(std::size_t id) const {
    if (bytes_.empty()) return {words_[id], {}};
    return {words_[id], {bytes_.data() + ends_[id], bytes_.data() + ends_[id + 1]}};
  }

  [[nodiscard]] std::optional<std::uint32_t> find(Key wanted) const {
    const std::uint32_t entry = slots_[slot_of(wanted)];
    return entry == 0 ? std::nullopt : std::optional(entry - 1);
  }

  std::uint32_t insert(Key wanted) {
    const std::size_t slot = slot_of(wanted);
    return slots_[slot] != 0 ? slots_[slot] - 1 : add(wanted, slot);
  }

 private:
  [[nodiscard]] std::size_t slot_of(Key wanted) const {
    // The top bits have chosen the shard.
    const std::size_t mask = slots_.size() - 1;
    for (std::size_t slot = scrambled(wanted.word) >> 24U & mask;; slot = (slot + 1) & mask) {
      const std::uint32_t entry = slots_[slot];
      if (entry == 0) return slot;
      if (words_[entry - 1] == wanted.word &&
          (wanted.bytes.empty() || key(entry - 1).bytes == wanted.bytes))
        return slot;
    }
  }

  std::uint32_t add(Key wanted, std::size_t slot);

  std::vector<std::uint32_t> slots_ = std::vector<std::uint32_t>(16);  ///< an id plus 1, or 0
  std::vector<std::uint64_t> words_;
  std::vector<std::size_t> ends_{0};
  std::string bytes_;
};

}  // namespace sigmafit
