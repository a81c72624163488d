#include "many/groups/keys.hpp"

#include <bit>

#include "base/batches.hpp"

namespace sigmafit {

void take_places(std::uint32_t* next, std::span<std::uint32_t> ids) {
  in_batches(
      ids.size(), [=](std::size_t i) { return ids[i]; },
      [=](std::size_t i, std::uint32_t id) { ids[i] = next[id]++; });
}

void BlockKeys::read(const Block& block) {
  words_ = {block.groups, block.rows};
  if (!key_word::is_among(words_, key_word::missing)) return;
  std::uint32_t* const rows = rows_.reserve(block.rows);
  std::uint64_t* const present = present_.reserve(block.rows);
  std::size_t count = 0;
  in_batches(
      block.rows, [words = block.groups](std::size_t row) { return words[row]; },
      [&](std::size_t row, std::uint64_t word) {
        rows[count] = static_cast<std::uint32_t>(row);
        present[count] = word;
        count += word != key_word::missing ? 1 : 0;
      });
  words_ = {present, count};
}

bool BlockKeys::find_runs(std::size_t shortest_mean_run, std::vector<std::uint32_t>& starts) const {
  const std::span<const std::uint64_t> words = words_;
  starts.assign(1, 0);
  for (std::uint32_t i = 1; i < words.size(); ++i) {
    if (words[i] == words[i - 1]) continue;
    starts.push_back(i);
    if (starts.size() * shortest_mean_run > i + 8 * shortest_mean_run) return false;
  }
  return true;
}

// Chao's estimate, which goes by the groups that a sample shows once and twice.
std::size_t BlockKeys::estimate_groups(std::size_t size) {
  const std::size_t slots = std::bit_ceil(4 * size);
  sampled_.resize(slots);
  sightings_.assign(slots, 0);
  for (std::size_t i = 0, stretch = count() / size; i < size; ++i) {
    // One row of each stretch, so that no row comes twice and no season misleads.
    const std::uint64_t word = words_[i * stretch + ((scrambled(i) >> 32U) * stretch >> 32U)];
    std::size_t slot = scrambled(word) >> 32U & (slots - 1);
    while (sightings_[slot] != 0 && sampled_[slot] != word) slot = (slot + 1) & (slots - 1);
    sampled_[slot] = word;
    ++sightings_[slot];
  }
  const auto seen = [&](std::uint16_t times) {
    return static_cast<std::size_t>(std::ranges::count(sightings_, times));
  };
  const std::size_t once = seen(1);
  return slots - seen(0) + once * (once - 1) / (2 * seen(2) + 2);
}

void BlockKeys::scatter(const double* values, const std::uint32_t* places, double* to,
                        std::size_t step) const {
  const std::size_t size = count();
  const std::uint32_t* const keyed = rows();
  const auto place_of = [=](std::size_t i) { return to + places[i] * step; };
  if (values && !keyed) {
    in_batches(size, place_of, [=](std::size_t i, double* cell) { *cell = values[i]; });
  } else {
    in_batches(size, place_of,
               [=](std::size_t i, double* cell) { *cell = values ? values[keyed[i]] : 0; });
  }
}

}  // namespace sigmafit
