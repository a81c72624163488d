#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "pass/levels.hpp"

namespace sigmafit {

/// Numbers words in the order in which they arrive.
class KeyIndex {
 public:
  [[nodiscard]] std::size_t size() const { return words_.size(); }
  [[nodiscard]] std::uint64_t word(std::size_t id) const { return words_[id]; }
  [[nodiscard]] const std::uint64_t* words() const { return words_.data(); }

  [[nodiscard]] std::optional<std::uint32_t> find(std::uint64_t word) const {
    const std::uint32_t entry = slots_[slot_of(word)];
    return entry == 0 ? std::nullopt : std::optional(entry - 1);
  }

  std::uint32_t insert(std::uint64_t word) {
    const std::size_t slot = slot_of(word);
    return slots_[slot] != 0 ? slots_[slot] - 1 : add(word, slot);
  }

  /// Keeps its room.
  void clear() {
    words_.clear();
    std::ranges::fill(slots_, 0);
  }

  /// As `insert`, for `count` words that are `step` words apart.
  void insert_words(const void* words, std::size_t step, std::size_t count, std::uint32_t* ids);

  static constexpr std::uint32_t absent = UINT32_MAX;

  /// Writes `absent` for a word that it lacks, and returns whether it has all.
  bool find_words(const std::uint64_t* words, std::size_t count, std::uint32_t* ids) const;

 private:
  /// Codes and most ids are dense. Those keep their order, so they neither collide nor spread over
  /// more of the cache than they must.
  static std::size_t home_of(std::uint64_t word, unsigned bits) {
    const std::uint64_t high = key_word::is_labelled(word) ? 0 : word >> bits;
    return (word + (scrambled(high) >> 24U)) & ((std::size_t{1} << bits) - 1);
  }

  [[nodiscard]] std::size_t slot_of(std::uint64_t word) const {
    std::size_t slot = home_of(word, bits_);
    // Single steps would crawl through a dense run. The top bits may have chosen the shard.
    while (slots_[slot] != 0 && words_[slots_[slot] - 1] != word)
      slot = (slot + (scrambled(word) >> 24U | 1U)) & (slots_.size() - 1);
    return slot;
  }

  template <class Mend>
  void guess_ids(const void* words, std::size_t step, std::size_t count, std::uint32_t* ids,
                 Mend mend) const;
  std::uint32_t add(std::uint64_t word, std::size_t slot);

  unsigned bits_ = 8;
  std::uint64_t unlabelled_bits_ = 0;  ///< of all such words; while they are low, none is scrambled
  std::vector<std::uint32_t> slots_ = std::vector<std::uint32_t>(256);  ///< an id plus 1, or 0
  std::vector<std::uint64_t> words_;
};

}  // namespace sigmafit
