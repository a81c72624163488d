// The keys of a block, and the numbers of all keys so far.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "many/groups/key.hpp"
#include "pass/block.hpp"
#include "pass/screen.hpp"

namespace sigmafit {

inline bool is_one_integer(std::span<const KeyKind> kinds) {
  return kinds.size() == 1 && kinds[0] == KeyKind::integer;
}

/// Makes keys from row numbers alone: one of `folds`, or else 1 for a `holdout` share and 0.
struct RandomSplit {
  std::uint64_t folds = 0;
  double holdout = 0;
  std::uint64_t seed = 0;
};

/// The keys of a block's rows.
class BlockKeys {
 public:
  /// Throws BadValue for a number that is not whole, and for a missing key if `missing` says so.
  void read(const Block& block, Missing missing);
  void deal(std::uint64_t first_row, std::size_t rows, const RandomSplit& dealing);

  /// The rows that have a key, and their keys.
  [[nodiscard]] std::size_t count() const { return words_.size(); }
  [[nodiscard]] std::size_t row(std::size_t i) const { return rows_.empty() ? i : rows_[i]; }
  [[nodiscard]] Key key(std::size_t i) const {
    if (ends_.empty()) return {words_[i], {}};
    return {words_[i], {bytes_.data() + ends_[i], bytes_.data() + ends_[i + 1]}};
  }
  [[nodiscard]] std::span<const std::uint64_t> words() const { return words_; }
  [[nodiscard]] bool has_bytes() const { return !ends_.empty(); }

  /// Copies the value of keyed row i to `to[places[i] * step]`. Null stands for zeros.
  void scatter(const double* values, const std::uint32_t* places, double* to,
               std::size_t step) const;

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

  /// The same for `count` keys without bytes, whose words are `step` words apart.
  void insert_words(const void* words, std::size_t step, std::size_t count, std::uint32_t* ids);

 private:
  /// The top bits have chosen the shard.
  static std::size_t home_of(std::uint64_t word, std::size_t mask) {
    return scrambled(word) >> 24U & mask;
  }

  [[nodiscard]] std::size_t slot_of(Key wanted) const {
    const std::size_t mask = slots_.size() - 1;
    for (std::size_t slot = home_of(wanted.word, mask);; slot = (slot + 1) & mask) {
      const std::uint32_t entry = slots_[slot];
      if (entry == 0) return slot;
      if (words_[entry - 1] == wanted.word &&
          (wanted.bytes.empty() || same_bytes(key(entry - 1).bytes, wanted.bytes)))
        return slot;
    }
  }

  std::uint32_t add(Key wanted, std::size_t slot);

  std::vector<std::uint32_t> slots_ = std::vector<std::uint32_t>(256);  ///< an id plus 1, or 0
  std::vector<std::uint64_t> words_;
  std::vector<std::size_t> ends_{0};
  std::string bytes_;
};

}  // namespace sigmafit
