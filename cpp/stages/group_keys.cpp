#include "stages/group_keys.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "base/batches.hpp"

namespace sigmafit {

void GroupLevels::combine(std::span<const std::uint64_t> words, std::uint64_t* groups,
                          NewLevels policy) {
  const std::size_t width = columns();
  std::vector<std::string_view> labels(words.size() / width);
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const auto row = words.subspan(i * width, width);
    if (std::ranges::find(row, key_word::missing) != row.end()) continue;
    labels[i] = {reinterpret_cast<const char*>(row.data()), row.size_bytes()};
  }
  combinations_.look_up(labels, groups, policy);
  // These labels hold codes, so their own hashes would depend on the threads.
  for (std::size_t i = 0; i < labels.size(); ++i) {
    if (groups[i] == key_word::missing || groups[i] == key_word::unseen ||
        !key_word::is_labelled(groups[i]))
      continue;
    std::uint64_t hash = 0;
    for (const auto word : words.subspan(i * width, width)) {
      hash = hash << 8U | hash >> 56U;
      hash ^= key_word::hash_of(word);
    }
    groups[i] = key_word::labelled(scrambled(hash) >> 56U, key_word::code_of(groups[i]));
  }
}

void GroupLevels::split(std::uint64_t group, std::uint64_t* words) const {
  *words = group;
  if (columns() == 1) return;
  combinations_.label_of(group).copy(reinterpret_cast<char*>(words), columns() * sizeof group);
}

class GroupKeys::Coder : public Stage::Worker {
 public:
  explicit Coder(const GroupKeys& stage) : stage_(stage) {
    for (std::size_t j = 0; j < stage.levels_.columns(); ++j)
      coders_.emplace_back(stage.levels_.column(j), stage.policy_);
  }

  void apply(Block& block) override {
    const std::size_t width = coders_.size();
    std::uint64_t* const groups = groups_.reserve(block.rows);
    const std::span words(words_.reserve(width * block.rows), width * block.rows);
    BadKeys bad;
    for (std::size_t j = 0; j < width; ++j) {
      std::uint64_t* const own = width == 1 ? groups : &words[j * block.rows];
      coders_[j].code(block.keys[j], block.rows, own);
      check(block, j, own, bad);
    }
    bad.refuse(block, stage_.missing_);
    if (width == 2)
      combine(std::integral_constant<std::size_t, 2>(), words.data(), block.rows, groups);
    if (width > 2) combine(width, words.data(), block.rows, groups);
    block.groups = groups;
  }

 private:
  /// The words come column by column. Most rows repeat a combination that is remembered.
  template <class Width>
  void combine(Width width, const std::uint64_t* words, std::size_t rows, std::uint64_t* groups) {
    constexpr unsigned bits = 13;
    remembered_.resize((width + 1) << bits, Levels::unknown);
    std::uint64_t* const remembered = remembered_.data();
    const auto entry_at = [=](std::size_t slot) { return remembered + slot * (width + 1); };
    // Returns whether the slot holds the row's combination, and takes its word in any case.
    const auto recall = [=](std::size_t slot, std::size_t i) {
      const std::uint64_t* const entry = entry_at(slot);
      std::uint64_t difference = 0;
      for (std::size_t j = 0; j < width; ++j) difference |= entry[j] ^ words[j * rows + i];
      groups[i] = entry[width];
      return difference == 0;
    };
    const auto slot_of = [=](std::size_t i) {
      std::uint64_t hash = 0;
      for (std::size_t j = 0; j < width; ++j)
        hash = (std::rotl(hash, 32) ^ words[j * rows + i]) * 0x9E3779B97F4A7C15U;
      return hash >> (64 - bits);
    };
    const auto missed = list_where(rows, missed_.reserve(rows),
                                   [=](std::size_t i) { return !recall(slot_of(i), i); });
    std::size_t fresh = 0;
    new_words_.clear();
    for (const std::uint32_t i : missed) {
      if (recall(slot_of(i) ^ 1U, i)) continue;
      missed[fresh++] = i;
      for (std::size_t j = 0; j < width; ++j) new_words_.push_back(words[j * rows + i]);
    }
    std::uint64_t* const found = found_.reserve(fresh);
    stage_.levels_.combine(new_words_, found, stage_.policy_);
    for (std::size_t k = 0; k < fresh; ++k) {
      // A combination whose slot is taken gets the next one.
      const std::size_t slot = slot_of(missed[k]);
      const std::uint64_t held = entry_at(slot)[width];
      std::uint64_t* const entry =
          entry_at(held == Levels::unknown || held == found[k] ? slot : slot ^ 1U);
      groups[missed[k]] = found[k];
      for (std::size_t j = 0; j < width; ++j) entry[j] = new_words_[k * width + j];
      entry[width] = found[k];
    }
  }

  void check(const Block& block, std::size_t j, const std::uint64_t* words, BadKeys& bad) const {
    const KeyColumn& key = block.keys[j];
    const bool refuses_missing = stage_.missing_ == Missing::raise;
    if ((key.is_text() && !refuses_missing) ||
        !key_word::is_among({words, block.rows}, key_word::missing))
      return;
    for (std::size_t i = 0; i < block.rows; ++i) {
      const double value = key.is_text() ? std::nan("") : key.numbers.hi[i];
      if (words[i] != key_word::missing || !(refuses_missing || std::isinf(value))) continue;
      return bad.note(bad_key(block, i, j, value));
    }
  }

  const GroupKeys& stage_;
  std::vector<KeyCoder> coders_;
  Buffer<std::uint64_t> groups_, words_, found_;
  std::vector<std::uint64_t> remembered_;  ///< by hash: a combination's words, and then its own
  std::vector<std::uint64_t> new_words_;
  Buffer<std::uint32_t> missed_;
};

Layout GroupKeys::layout_after(Layout input) const {
  if (input.keys < levels_.columns()) throw std::invalid_argument("there are too few keys");
  return input;
}

std::unique_ptr<Stage::Worker> GroupKeys::worker() { return std::make_unique<Coder>(*this); }

}  // namespace sigmafit
