// Turns rows of an Array into float64 columns.
#pragma once

#include <bit>
#include <cstring>

#include "sources/arrays.hpp"

namespace sigmafit {

inline bool bit_at(const std::uint8_t* bits, std::size_t i) {
  return (bits[i / 8] >> (i % 8) & 1U) != 0;
}

/// Calls visit(i) where bit `first + i` of Arrow's validity is 0. A null one has no such bit.
template <class Visit>
void for_each_null(const std::uint8_t* validity, std::size_t first, std::size_t rows, Visit visit) {
  for (std::size_t i = 0, count = 0; validity && i < rows; i += count) {
    const std::size_t skipped = (first + i) % 8;
    std::uint64_t word = validity[(first + i) / 8];
    count = std::min(8 - skipped, rows - i);
    if (skipped == 0 && rows - i >= 64) {
      std::memcpy(&word, validity + (first + i) / 8, sizeof word);
      count = 64;
    }
    for (word = ~word >> skipped & UINT64_MAX >> (64 - count); word != 0; word &= word - 1)
      visit(i + static_cast<std::size_t>(std::countr_zero(word)));
  }
}

/// By its mask or its validity.
inline bool is_missing_at(const Array& array, std::size_t row, std::size_t column) {
  return (array.mask.start && *array.mask.at(row, column) != 0) ||
         (array.validity && !bit_at(array.validity, array.first_bit + row));
}

inline bool bit_value_at(const Array& array, std::size_t row) {
  return bit_at(reinterpret_cast<const std::uint8_t*>(array.values.start), array.first_bit + row);
}

/// The doubles of room that `decode` needs: none for contiguous float64 columns.
std::size_t decoding_room(const Array& array, std::size_t rows);

/// Sets `array.columns` columns to `rows` rows from `first` on, in the array itself or in `room`.
void decode(const Array& array, std::size_t first, std::size_t rows, double* room, Column* columns);

/// Native integers as entries of a dictionary of this size; -1 if missing or not in it.
void decode_entries(const Array& array, std::size_t first, std::size_t rows, std::size_t size,
                    std::int32_t* entries);

/// Decimals as `label_of_number` would write them if it had all their digits.
void write_decimals(const Array& array, int scale, std::size_t first,
                    std::span<std::string_view> labels, std::string& storage);

}  // namespace sigmafit
