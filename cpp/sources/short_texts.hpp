// Short texts as entries of a dictionary. Comparing two words takes a third of the time that the
// look-up of a text of any length does.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "pass/block.hpp"

namespace sigmafit {

/// As in Arrow's views: a 32-bit size, and then the text, padded with zeros, if it fits.
struct ShortText {
  static constexpr std::uint32_t most_bytes = 12;
  static constexpr std::uint32_t missing_size = UINT32_MAX;

  [[nodiscard]] std::uint32_t size() const { return static_cast<std::uint32_t>(first); }

  std::uint64_t first, second;
};

/// Returns the texts of these rows, which it may write to `room`.
using ReadShortTexts =
    std::function<const ShortText*(std::size_t first, std::size_t rows, ShortText* room)>;

/// The distinct texts that one reader has met in one column.
class ShortTexts {
 public:
  explicit ShortTexts(std::size_t most_entries);

  /// Writes each row's entry, or -1 where it is missing. Returns null once it has met a long text,
  /// or too many. Otherwise the dictionary is the same each time, and may have grown.
  const Dictionary* code(const ReadShortTexts& read, std::size_t first, std::size_t rows,
                         std::int32_t* entries);

 private:
  [[nodiscard]] std::size_t slot_of(ShortText text) const;
  bool code_batch(const ShortText* texts, std::size_t count, std::int32_t* entries);
  bool add(ShortText text);

  std::size_t most_entries_, rows_ = 0;
  std::shared_ptr<std::vector<ShortText>> texts_;  ///< the missing one, and then the entries
  std::shared_ptr<Dictionary> dictionary_;
  unsigned bits_ = 10;
  std::vector<std::uint16_t> slots_;  ///< places among the texts; 0 if empty
};

}  // namespace sigmafit
