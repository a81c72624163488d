#include "pass/key_index.hpp"

#include <cstring>

namespace sigmafit {

void KeyIndex::insert_words(const void* words, std::size_t step, std::size_t count,
                            std::uint32_t* ids) {
  for (std::size_t i = 0; i < count; ++i) {
    // These stay in registers until a key is new, or is not in its own slot.
    const std::uint32_t* const slots = slots_.data();
    const std::uint64_t* const known = words_.data();
    const unsigned bits = bits_;
    std::uint64_t word = 0;
    for (;; ++i) {
      if (i == count) return;
      std::memcpy(&word, static_cast<const char*>(words) + i * step * sizeof word, sizeof word);
      if (bits > 18 && i + 16 < count) {
        std::uint64_t later = 0;
        std::memcpy(&later, static_cast<const char*>(words) + (i + 16) * step * sizeof word, 8);
        __builtin_prefetch(slots + home_of(later, bits));
      }
      const std::uint32_t entry = slots[home_of(word, bits)];
      if (entry == 0 || known[entry - 1] != word) break;
      ids[i] = entry - 1;
    }
    ids[i] = insert(word);
  }
}

bool KeyIndex::find_words(const std::uint64_t* words, std::size_t count, std::uint32_t* ids) const {
  const std::uint32_t* const slots = slots_.data();
  const std::uint64_t* const known = words_.data();
  const unsigned bits = bits_;
  // In two steps, so that the cache misses of many rows overlap.
  for (std::size_t i = 0; i < count; ++i) ids[i] = slots[home_of(words[i], bits)] - 1;
  bool has_all = true;
  for (std::size_t i = 0; i < count; ++i) {
    if (ids[i] != absent && known[ids[i]] == words[i]) continue;
    if (ids[i] != absent) ids[i] = slots[slot_of(words[i])] - 1;
    has_all &= ids[i] != absent;
  }
  return has_all;
}

std::uint32_t KeyIndex::add(std::uint64_t word, std::size_t slot) {
  const auto id = static_cast<std::uint32_t>(size());
  words_.push_back(word);
  slots_[slot] = id + 1;
  // Mostly empty, since a collision costs a mispredicted branch on every row of its keys.
  // A large table is slow for its size instead.
  if ((bits_ < 20 ? 8 : 2) * size() > slots_.size()) {
    bits_ += 2;
    slots_.assign(std::size_t{1} << bits_, 0);
    for (std::uint32_t i = 0; i <= id; ++i) slots_[slot_of(words_[i])] = i + 1;
  }
  return id;
}

}  // namespace sigmafit
