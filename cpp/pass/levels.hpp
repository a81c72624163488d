// The one dictionary of keys, whatever column they come from and whatever they are used for.
#pragma once

#include <cstdint>
#include <optional>
#include <shared_mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/buffer.hpp"
#include "base/hashing.hpp"
#include "pass/block.hpp"

namespace sigmafit {

/// A key as one word. A whole number is itself. Any other key has a label, such as "Ashby" or
/// "0.5", and its word is a mark, a byte of the label's hash, and the label's dense code.
///
/// Codes are handed out as threads come, so no result may depend on them. It may on the hash.
namespace key_word {

constexpr std::uint64_t mark = std::uint64_t{1} << 63U;
constexpr std::uint64_t missing = mark | 0xFFFFFFFFU;
constexpr std::uint64_t unseen = missing - 2;  ///< any label that was not to be added

constexpr bool is_labelled(std::uint64_t word) { return word >> 40U == mark >> 40U; }
constexpr std::uint32_t code_of(std::uint64_t word) { return static_cast<std::uint32_t>(word); }
constexpr std::uint64_t labelled(std::uint8_t hash, std::uint32_t code) {
  return mark | std::uint64_t{hash} << 32U | code;
}
constexpr std::uint8_t hash_of(std::uint64_t word) {
  return static_cast<std::uint8_t>(is_labelled(word) ? word >> 32U : scrambled(word) >> 56U);
}

inline bool is_among(std::span<const std::uint64_t> words, std::uint64_t wanted) {
  // Any vector instruction set can do these steps, but not all can compare whole words.
  std::uint64_t found = 0;
  for (const std::uint64_t word : words) {
    const std::uint64_t difference = word ^ wanted;
    found |= (difference - 1) & ~difference;
  }
  return found >> 63U != 0;
}

}  // namespace key_word

/// Whether to add labels that are new, or to take them as unseen.
enum class NewLevels : std::uint8_t { add, miss };

/// Labels and their words. "2006" is the number 2006, and "04" and "2006.0" are not numbers.
class Levels {
 public:
  /// Stands for a word that has yet to be looked up. No label has its code.
  static constexpr std::uint64_t unknown = key_word::missing - 1;

  /// A label without data is missing. Threads may call this side by side.
  void look_up(std::span<const std::string_view> labels, std::uint64_t* words, NewLevels policy);

  /// The label of any word that is not missing. No look-up may be running.
  [[nodiscard]] std::string label_of(std::uint64_t word) const;

 private:
  /// Half a cache line, which is all that the look-up of a short label reads.
  struct alignas(32) Slot {
    Fingerprint print{};
    std::uint64_t word = unknown;
    std::uint32_t size = 0, code = 0;
  };

  [[nodiscard]] std::string_view label_at(std::size_t code) const {
    return {bytes_.data() + ends_[code], bytes_.data() + ends_[code + 1]};
  }
  [[nodiscard]] std::size_t slot_of(std::span<const Slot> slots, std::string_view label,
                                    Fingerprint print, std::uint64_t hash) const;
  bool find_known(std::span<const std::string_view> labels, std::uint64_t* words) const;
  std::uint64_t add(std::string_view label);

  std::shared_mutex mutex_;
  std::vector<Slot> slots_ = std::vector<Slot>(64);
  std::vector<std::size_t> ends_{0};
  std::string bytes_;
};

/// One thread's means of turning a column of keys, in any form, into words.
class KeyCoder {
 public:
  KeyCoder(Levels& levels, NewLevels policy) : levels_(levels), policy_(policy) {}

  void code(const KeyColumn& keys, std::size_t rows, std::uint64_t* words);

 private:
  struct Remembered {
    DD number;
    std::uint64_t word;
  };

  void code_entries(const KeyColumn& keys, std::size_t rows, std::uint64_t* words);
  std::uint64_t code_number(DD number);

  Levels& levels_;
  NewLevels policy_;
  std::shared_ptr<const Dictionary> dictionary_;
  std::vector<std::uint64_t> entry_words_;  ///< of the missing entry, and then of the dictionary's
  std::size_t unknown_entries_ = 0;
  Buffer<std::uint32_t> waiting_rows_;
  std::vector<Remembered> numbers_;
};

/// A finite number in plain decimals: all the digits of a whole one, and else the fewest that do.
std::string label_of_number(DD number);

}  // namespace sigmafit
