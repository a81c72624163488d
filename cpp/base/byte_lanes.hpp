// What differs between instruction sets for text: byte masks, and multiplying digits out.
#pragma once

#include "base/vector.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// Bit i is set where text[i] is the wanted byte, for 64 bytes.
SIGMAFIT_INLINE std::uint64_t find_byte(const char* text, char wanted) {
#if SIGMAFIT_LANES == 8
  return _mm512_cmpeq_epi8_mask(load<__m512i>(text), _mm512_set1_epi8(wanted));
#elif SIGMAFIT_LANES == 4
  const auto half = [wanted](const char* from) -> std::uint64_t {
    const __m256i equal = _mm256_cmpeq_epi8(load<__m256i>(from), _mm256_set1_epi8(wanted));
    return static_cast<std::uint32_t>(_mm256_movemask_epi8(equal));
  };
  return half(text) | half(text + 32) << 32U;
#else
  using Bytes = char __attribute__((vector_size(sizeof(Vec))));
  std::uint64_t found = 0;
  for (unsigned i = 0; i < 64; i += 16) {
    // The product lines the top bits of a word's eight bytes up in its top byte.
    const Bits tops =
        __builtin_bit_cast(Bits, load<Bytes>(text + i) == wanted) & 0x8080808080808080U;
    const auto gather = [](std::uint64_t word) { return word * 0x0002040810204081U >> 56U; };
    found |= (gather(tops[0]) | gather(tops[1]) << 8U) << i;
  }
  return found;
#endif
}

/// Bit i is the parity of bits 0 to i.
SIGMAFIT_INLINE std::uint64_t running_parity(std::uint64_t bits) {
#if SIGMAFIT_LANES >= 4
  const __m128i word = _mm_cvtsi64_si128(static_cast<long long>(bits));
  return _mm_cvtsi128_si64(_mm_clmulepi64_si128(word, _mm_set1_epi8(-1), 0));
#else
  for (unsigned distance = 1; distance < 64; distance *= 2) bits ^= bits << distance;
  return bits;
#endif
}

/// Writes value(bits), then the same without the lowest bit, and so on for each set bit. The first
/// `Eager` are written whether they exist or not, which costs less than a mispredicted branch.
template <std::size_t Eager, class Entry, class Value>
SIGMAFIT_INLINE Entry* write_per_bit(Entry* to, std::uint64_t bits, Value value) {
  Entry* const end = to + __builtin_popcountll(bits);
  do {
#pragma GCC unroll 12
    for (std::size_t i = 0; i < Eager; ++i, bits &= bits - 1) {
      auto entry = static_cast<Entry>(value(bits));
      asm("" : "+r"(entry));  // or the compiler assembles vectors, slowly
      to[i] = entry;
    }
    to += Eager;
  } while (bits != 0);
  return end;
}

/// Writes `base` plus the position of each set bit, and perhaps up to 16 entries more.
SIGMAFIT_INLINE std::int32_t* write_positions(std::int32_t* to, std::uint64_t bits,
                                              std::int32_t base) {
#if SIGMAFIT_LANES == 8
  using Positions = std::int32_t __attribute__((vector_size(64)));
  const Positions first = base + Positions{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
#pragma GCC unroll 4
  for (int offset = 0; offset < 64; offset += 16) {
    const auto chosen = static_cast<__mmask16>(bits >> offset);
    const auto positions = __builtin_bit_cast(__m512i, first + offset);
    _mm512_storeu_si512(to, _mm512_mask_compress_epi32(positions, chosen, positions));
    to += __builtin_popcount(chosen);
  }
  return to;
#elif SIGMAFIT_LANES == 4
  return write_per_bit<12>(to, bits,
                           [base](std::uint64_t rest) { return base + _tzcnt_u64(rest); });
#else
  return write_per_bit<12>(to, bits, [base](std::uint64_t rest) {
    return base + __builtin_ctzll(rest | std::uint64_t{1} << 63U);
  });
#endif
}

/// In each lane, the number that its eight bytes spell as digits. Neighbours are joined into
/// pairs, fours and eights.
SIGMAFIT_INLINE Bits value_of_digits(Bits digits) {
#if SIGMAFIT_LANES == 8
  __m512i parts =
      _mm512_maddubs_epi16(__builtin_bit_cast(__m512i, digits), _mm512_set1_epi16(0x010A));
  parts = _mm512_madd_epi16(parts, _mm512_set1_epi32(0x00010064));
  return __builtin_bit_cast(Bits, _mm512_maskz_mul_epu32(0xFF, parts, _mm512_set1_epi64(10'000))) +
         (__builtin_bit_cast(Bits, parts) >> 32U);
#elif SIGMAFIT_LANES == 4
  __m256i parts =
      _mm256_maddubs_epi16(__builtin_bit_cast(__m256i, digits), _mm256_set1_epi16(0x010A));
  parts = _mm256_madd_epi16(parts, _mm256_set1_epi32(0x00010064));
  return __builtin_bit_cast(Bits, _mm256_mul_epu32(parts, _mm256_set1_epi64x(10'000))) +
         (__builtin_bit_cast(Bits, parts) >> 32U);
#else
  using Pairs = std::uint16_t __attribute__((vector_size(sizeof(Vec))));
  using Fours = std::uint32_t __attribute__((vector_size(sizeof(Vec))));
  const auto pairs = __builtin_bit_cast(Pairs, digits);
  const auto fours = __builtin_bit_cast(Fours, (pairs & 0xFFU) * 10 + (pairs >> 8U));
  const auto eights = __builtin_bit_cast(Bits, (fours & 0xFFFFU) * 100 + (fours >> 16U));
  return (eights & 0xFFFFFFFFU) * 10'000 + (eights >> 32U);
#endif
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
