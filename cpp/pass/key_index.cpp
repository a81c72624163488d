#include "pass/key_index.hpp"

#include <cstring>
#include <utility>

#include "base/batches.hpp"

namespace sigmafit {
namespace {

std::uint64_t word_at(const void* words, std::size_t place) {
  std::uint64_t word = 0;
  std::memcpy(&word, static_cast<const char*>(words) + place * sizeof word, sizeof word);
  return word;
}

}  // namespace

/// Gives each word the id in its own slot, and calls mend(i, word) where that is not right.
template <class Mend>
void KeyIndex::guess_ids(const void* words, std::size_t step, std::size_t count, std::uint32_t* ids,
                         Mend mend) const {
  constexpr std::size_t batch = 256;
  std::array<std::uint32_t, batch> doubtful;
  std::size_t keys_before = words_.size();
  for (std::size_t first = 0; first < count; first += batch) {
    const std::uint32_t* const slots = slots_.data();
    const std::uint64_t* const known = words_.data();
    const unsigned bits = bits_;
    const std::size_t size = std::min(batch, count - first);
    const auto word_of = [=](std::size_t i) { return word_at(words, (first + i) * step); };
    std::uint32_t* const own = ids + first;
    // Where keys come in order, most are new, and guesses would be wasted.
    const bool has_grown = std::exchange(keys_before, words_.size()) < words_.size();
    if (words_.empty() || (has_grown && own[-1] + 1 == words_.size())) {
      for (std::size_t i = 0; i < size; ++i) mend(first + i, word_of(i));
      continue;
    }
    // In steps and without a branch, so that the cache misses of many rows overlap.
    const auto guess = [=](auto home) {
#pragma GCC unroll 4
      for (std::size_t i = 0; i < size; ++i) own[i] = slots[home(word_of(i))];
      for (std::size_t i = 0; i < size; ++i) own[i] -= own[i] != 0 ? 1 : 0;
    };
    const std::uint64_t mask = slots_.size() - 1;
    if (unlabelled_bits_ <= mask) {
      guess([=](std::uint64_t word) { return word & mask; });
    } else {
      guess([=](std::uint64_t word) { return home_of(word, bits); });
    }
    const auto difference = [=](std::size_t i) { return known[own[i]] ^ word_of(i); };
    std::uint64_t any = 0;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < size; ++i) any |= difference(i);
    if (any == 0) continue;
    for (const std::size_t i : list_where(size, doubtful.data(), difference))
      mend(first + i, word_of(i));
  }
}

void KeyIndex::insert_words(const void* words, std::size_t step, std::size_t count,
                            std::uint32_t* ids) {
  guess_ids(words, step, count, ids, [&](std::size_t i, std::uint64_t word) {
    const bool repeats = i > 0 && words_[ids[i - 1]] == word;
    ids[i] = repeats ? ids[i - 1] : insert(word);
  });
}

bool KeyIndex::find_words(const std::uint64_t* words, std::size_t count, std::uint32_t* ids) const {
  bool has_all = true;
  guess_ids(words, 1, count, ids, [&](std::size_t i, std::uint64_t word) {
    ids[i] = find(word).value_or(absent);
    has_all &= ids[i] != absent;
  });
  return has_all;
}

std::uint32_t KeyIndex::add(std::uint64_t word, std::size_t slot) {
  const auto id = static_cast<std::uint32_t>(size());
  words_.push_back(word);
  slots_[slot] = id + 1;
  unlabelled_bits_ |= key_word::is_labelled(word) ? 0 : word;
  // Mostly empty, since a collision costs every row of its keys a second look.
  // A large table is slow for its size instead.
  if ((bits_ < 20 ? 8 : 2) * size() > slots_.size()) {
    bits_ += 2;
    slots_.assign(std::size_t{1} << bits_, 0);
    for (std::uint32_t i = 0; i <= id; ++i) slots_[slot_of(words_[i])] = i + 1;
  }
  return id;
}

}  // namespace sigmafit
