// Converts decimal text to float64, a cell per lane.
//
// A cell's last bytes are read as 64-bit words and turned into an integer and a power of ten.
// Their double-double product is good to 2^-95, so it rounds correctly unless it lies next to a
// tie. Such cells, and all that are not plain decimals, are left to the caller.
#pragma once

#include "base/byte_lanes.hpp"
#include "kernels/text/entry.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

using Integers = std::int64_t __attribute__((vector_size(sizeof(Vec))));

constexpr std::uint64_t each_byte(std::uint64_t value) { return value * 0x0101010101010101U; }

/// What may surround the digits of a batch's cells.
enum class Dressing : std::uint8_t { none, quotes, any };

/// A cell's text, while its dressing is taken off.
struct NumberText {
  const char* start;
  const char* end;
  std::int64_t exponent;

  [[nodiscard]] SIGMAFIT_INLINE bool has(std::ptrdiff_t count) const {
    return end - start >= count;
  }

  SIGMAFIT_INLINE void unquote() {
    if (has(2) && *start == '"' && end[-1] == '"') {
      ++start;
      --end;
    }
  }

  /// Spaces and quotes around it, a plus sign, and an exponent of up to three digits.
  SIGMAFIT_INLINE void undress() {
    while (has(1) && (*start == ' ' || *start == '\t')) ++start;
    while (has(1) && end[-1] == ' ') --end;
    unquote();
    start += has(2) && *start == '+' && start[1] != '-' ? 1 : 0;

    const std::uint64_t others = (load<std::uint64_t>(end - 8) | each_byte(0x20)) ^ each_byte('e');
    const std::uint64_t letters = (others - each_byte(1)) & ~others & each_byte(0x80) << 24U;
    if (letters == 0) return;
    const char* const letter = end - 8 + __builtin_ctzll(letters) / 8;
    const bool negative = letter[1] == '-';
    const char* digit = letter + (negative || letter[1] == '+' ? 2 : 1);
    if (letter <= start || digit >= end || (*letter | 0x20) != 'e') return;
    std::int64_t value = 0;
    for (; digit < end; ++digit) {
      if (*digit < '0' || *digit > '9') return;
      value = value * 10 + (*digit - '0');
    }
    exponent = negative ? -value : value;
    end = letter;
  }
};

class DecimalBatch {
 public:
  static constexpr std::size_t capacity = 128;

  DecimalBatch(const Cells& cells, std::size_t first)
      : text_(cells.text),
        ends_(cells.ends + cells.field),
        records_(cells.records + first),
        count_(lesser(capacity, cells.count - first)) {}

  /// A column's cells are mostly alike, so the first stands for all.
  [[nodiscard]] Dressing likely_dressing() const {
    NumberText text = cell(0);
    NumberText bare = text;
    bare.undress();
    const auto is_bare = [&] { return text.start == bare.start && text.end == bare.end; };
    if (is_bare()) return Dressing::none;
    text.unquote();
    return is_bare() ? Dressing::quotes : Dressing::any;
  }

  /// Returns about how many cells became NaN; 0 only if none did.
  template <Dressing Allowed>
  std::size_t convert(char point, const DD* powers, double* output) {
    constexpr bool has_exponents = Allowed == Dressing::any;
    const std::uint64_t all_lengths = locate<Allowed>();
    if (all_lengths < 8) {
      read_digits<1, has_exponents>(point);
    } else if (all_lengths < 16) {
      read_digits<2, has_exponents>(point);
    } else {
      read_digits<3, has_exponents>(point);
    }
    for (std::size_t i = 0; i < count_; ++i) {
      const DD power = powers[exponents_[i]];
      power_hi_[i] = power.hi;
      power_lo_[i] = power.lo;
    }
    return round(output);
  }

 private:
  [[nodiscard]] SIGMAFIT_INLINE NumberText cell(std::size_t i) const {
    const std::int32_t* ends = ends_ + records_[i];
    const char* end = text_ + ends[1];
    return {text_ + (ends[0] + 1), end - (end[-1] == '\r' ? 1 : 0), 0};
  }

  /// Notes each cell's end, length and first byte. Returns all lengths less one, or-ed together.
  template <Dressing Allowed>
  std::uint64_t locate() {
    for (std::size_t i = 0; i < count_; ++i) {
      NumberText text = cell(i);
      if constexpr (Allowed == Dressing::quotes) text.unquote();
      if constexpr (Allowed == Dressing::any) {
        text.undress();
        exponents_[i] = text.exponent;
      }
      cell_ends_[i] = text.end;
      lengths_[i] = text.end - text.start;
      signs_[i] = static_cast<unsigned char>(*text.start);
      words_[0][i] = load<std::uint64_t>(text.end - 8);
    }
    for (std::size_t i = count_; i % lanes != 0; ++i) {
      lengths_[i] = exponents_[i] = 0;
      signs_[i] = words_[0][i] = words_[1][i] = words_[2][i] = 0;
    }
    Integers all_lengths{};
    for (std::size_t i = 0; i < count_; i += lanes) {
      const Integers negative = load<Bits>(signs_ + i) == '-';
      const Integers length = load<Integers>(lengths_ + i) + negative;
      put(signs_ + i, negative << 63);
      put(lengths_ + i, length);
      all_lengths |= length > 0 ? length - 1 : 0;
    }
    std::int64_t all = 0;
    for (std::size_t lane = 0; lane < lanes; ++lane) all |= all_lengths[lane];
    return static_cast<std::uint64_t>(all);
  }

  /// Leaves each cell's digits as an integer in its first word, and its power of ten.
  template <std::size_t Words, bool HasExponents>
  void read_digits(char point) {
    for (std::size_t i = 0; Words > 1 && i < count_; ++i) {
      for (std::size_t w = 1; w < Words; ++w) {
        words_[w][i] = load<std::uint64_t>(cell_ends_[i] - 8 * (w + 1));
      }
    }
    const std::uint64_t points = each_byte(static_cast<unsigned char>(point ^ '0'));
    for (std::size_t i = 0; i < count_; i += lanes) {
      const auto length = load<Integers>(lengths_ + i);
      Bits value{};
      Bits wrong{};
      Bits past_point{};  // all ones once the point has been seen
      Bits places{};      // a 1 for each byte after it
      for (std::size_t w = Words; w-- > 0;) {
        const Integers foreign = 8 * (static_cast<std::int64_t>(w) + 1) - length;
        const Bits own =
            ~Bits{} << (as_bits(foreign > 0 ? foreign * 8 : 0) & 63U) & as_bits(foreign < 8);
        Bits digits = (load<Bits>(words_[w] + i) ^ each_byte('0')) & own;

        // A 1 in each byte that is not a digit. There may be one, and it must be the point.
        const Bits other =
            (((digits & each_byte(0x7F)) + each_byte(0x76)) | digits) >> 7U & each_byte(1);
        const Bits other_byte = (other << 8U) - other;
        const Bits has_point = as_bits(other != 0);
        wrong |= ((digits ^ points) & other_byte) | (other & ((other - 1) | past_point));
        places += (past_point | -(other << 8U)) & each_byte(1);
        past_point |= has_point;

        // The digits before the point close the gap, which leaves the word seven.
        const Bits before = (other - 1) & has_point;
        digits = (digits & before) << 8U | (digits & ~(before | other_byte));
        if (Words == 3 && w == 0) {
          wrong |=
              as_bits(as_integers(value) >= (other != 0 ? 1'800'000'000'000 : 180'000'000'000));
        }
        value = value * (other != 0 ? 10'000'000U + Bits{} : 100'000'000U + Bits{}) +
                value_of_digits(digits);
      }
      places += places >> 32U;
      places += places >> 16U;
      Integers exponent = -as_integers((places + (places >> 8U)) & 0xFFU);
      Integers valid =
          wrong == 0 && length + as_integers(past_point) > 0 && length <= 8 * std::int64_t{Words};
      if constexpr (HasExponents) {
        exponent += load<Integers>(exponents_ + i);
        valid = valid && exponent >= -decimal_exponent_limit && exponent <= decimal_exponent_limit;
      }
      put(words_[0] + i, value);
      put(exponents_ + i, valid ? exponent : decimal_exponent_limit + 1);
    }
  }

  std::size_t round(double* output) const {
    std::size_t failures = 0;
    for_each_vector(count_, [&](std::size_t i, std::size_t length) SIGMAFIT_LAMBDA {
      const VecPair power{load(power_hi_ + i, length, 1), load(power_lo_ + i, length, 0)};
      const VecPair product = loose_product(from_integers(load<Bits>(words_[0] + i), false), power);
      const Vec margin = product.hi * 0x1p-90;
      const Vec above = product.hi + (product.lo + margin);
      const Vec below = product.hi + (product.lo - margin);
      const Vec value = from_bits(to_bits(above) | load<Bits>(signs_ + i));
      const Vec result = above == below ? value : splat(__builtin_nan(""));
      failures += __builtin_popcount(nan_lanes(result));
      store(output + i, length, result);
    });
    return failures;
  }

  SIGMAFIT_INLINE static Bits as_bits(Integers v) { return __builtin_bit_cast(Bits, v); }
  SIGMAFIT_INLINE static Integers as_integers(Bits v) { return __builtin_bit_cast(Integers, v); }
  template <class Lanes>
  SIGMAFIT_INLINE static void put(void* to, Lanes v) {
    __builtin_memcpy(to, &v, sizeof v);
  }

  alignas(Vec) std::uint64_t words_[3][capacity];  ///< from the cell's end backwards
  alignas(Vec) std::int64_t lengths_[capacity];
  alignas(Vec) std::uint64_t signs_[capacity];
  alignas(Vec) std::int64_t exponents_[capacity];
  alignas(Vec) double power_hi_[capacity];
  alignas(Vec) double power_lo_[capacity];
  const char* cell_ends_[capacity];
  const char* const text_;
  const std::int32_t* const ends_;
  const std::uint32_t* const records_;
  const std::size_t count_;
};

inline bool parse_decimals(const Cells& cells, char point, const DD* powers, double* output) {
  bool any_left = false;
  for (std::size_t first = 0; first < cells.count; first += DecimalBatch::capacity) {
    DecimalBatch batch(cells, first);
    std::size_t left = DecimalBatch::capacity;
    double* const values = output + first;
    const Dressing likely = batch.likely_dressing();
    if (likely == Dressing::none) left = batch.convert<Dressing::none>(point, powers, values);
    if (likely == Dressing::quotes) left = batch.convert<Dressing::quotes>(point, powers, values);
    if (left > DecimalBatch::capacity / 16) {
      left = batch.convert<Dressing::any>(point, powers, values);
    }
    any_left = any_left || left > 0;
  }
  return any_left;
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
