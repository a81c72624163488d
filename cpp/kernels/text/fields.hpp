// Finds the ends of fields and records, 64 bytes at a time, with one bit per byte.
#pragma once

#include "base/byte_lanes.hpp"
#include "kernels/text/entry.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// Tracks which bytes are inside quotes. A quote opens only at the start of a field, spaces
/// aside, or right after a closing one; any other, as in `12" pizza`, is plain text.
class QuoteTracker {
 public:
  QuoteTracker(const char* text, Dialect dialect) : text_(text), dialect_(dialect) {}

  /// `starts` are the bytes that follow a separator or a terminator, quoted or not.
  SIGMAFIT_INLINE std::uint64_t inside(std::size_t base, std::uint64_t quotes,
                                       std::uint64_t starts) {
    for (std::uint64_t unchecked = quotes;;) {
      const std::uint64_t inside = running_parity(quotes) ^ open_;
      const std::uint64_t closing = quotes & ~inside;
      const std::uint64_t doubtful = unchecked & inside & ~(starts | closing << 1U | just_closed_);
      if (__builtin_expect(doubtful == 0, 1)) {
        just_closed_ = closing >> 63U;
        open_ = -(inside >> 63U);
        return inside;
      }
      const std::uint64_t first = doubtful & -doubtful;
      unchecked &= -first << 1U;
      if (!follows_only_spaces(base + __builtin_ctzll(first))) quotes ^= first;
    }
  }

 private:
  [[nodiscard]] SIGMAFIT_INLINE bool follows_only_spaces(std::size_t position) const {
    while (position > 0 && text_[position - 1] == ' ') --position;
    return position == 0 || text_[position - 1] == dialect_.separator ||
           text_[position - 1] == dialect_.terminator;
  }

  const char* text_;
  Dialect dialect_;
  std::uint64_t open_ = 0;  ///< all ones if the last word ended inside quotes
  std::uint64_t just_closed_ = 0;
};

template <bool BlankRuns>
void find_fields_as(const char* text, std::size_t bytes, Dialect dialect, FieldIndex& index) {
  QuoteTracker tracker(text, dialect);
  std::int32_t* const first_end = index.ends;
  std::int32_t* end = first_end;
  std::uint32_t* record = index.records;
  std::uint32_t* multiline = index.multiline;
  *end++ = -1;
  std::uint64_t follows_break = 1;
  // Quotes come at random, so once they have been seen their work is done without asking.
  std::uint64_t seen_quotes = 0;
  std::uint64_t seen_multiline = 0;
  const auto scan = [&](std::size_t base, std::uint64_t valid) SIGMAFIT_LAMBDA {
    const std::uint64_t terminators = find_byte(text + base, dialect.terminator) & valid;
    const std::uint64_t quotes = find_byte(text + base, '"') & valid;
    std::uint64_t breaks = (find_byte(text + base, dialect.separator) & valid) | terminators;
    if constexpr (BlankRuns) breaks |= find_byte(text + base, '\t') & valid;
    std::uint64_t ends = breaks;
    if constexpr (BlankRuns) ends = terminators | (breaks & ~(breaks << 1U | follows_break));

    const auto known = static_cast<std::size_t>(end - first_end);
    const auto ends_before = [&](std::uint64_t bits) {
      return known + __builtin_popcountll(ends & ~bits & (bits - 1));
    };
    std::uint64_t quoted = 0;
    seen_quotes |= quotes;
    if (seen_quotes != 0) {
      quoted = tracker.inside(base, quotes, breaks << 1U | follows_break);
      ends &= ~quoted;
      seen_multiline |= terminators & quoted;
      if (seen_multiline != 0) {
        multiline = write_per_bit<1>(multiline, terminators & quoted,
                                     [&](std::uint64_t bits) { return ends_before(bits) - 1; });
      }
    }
    follows_break = breaks >> 63U;
    record = write_per_bit<2>(record, terminators & ~quoted, ends_before);
    end = write_positions(end, ends, static_cast<std::int32_t>(base));
  };
  std::size_t base = 0;
  for (; base + 64 <= bytes; base += 64) scan(base, ~std::uint64_t{0});
  scan(base, (std::uint64_t{1} << (bytes - base)) - 1);
  index.end_count = static_cast<std::size_t>(end - first_end);
  index.record_count = static_cast<std::size_t>(record - index.records);
  index.multiline_count = static_cast<std::size_t>(multiline - index.multiline);
}

inline void find_fields(const char* text, std::size_t bytes, Dialect dialect, FieldIndex& index) {
  (dialect.separator == ' ' ? find_fields_as<true> : find_fields_as<false>)(text, bytes, dialect,
                                                                            index);
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
