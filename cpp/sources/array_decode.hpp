// Turns rows of an Array into float64 columns.
#pragma once

#include "sources/array_source.hpp"

namespace sigmafit {

inline bool bit_at(const std::uint8_t* bits, std::size_t i) {
  return (bits[i / 8] >> (i % 8) & 1U) != 0;
}

/// The doubles of room that `decode` needs: none for contiguous float64 columns.
std::size_t decoding_room(const Array& array, std::size_t rows);

/// Sets `array.columns` columns to `rows` rows from `first` on, in the array itself or in `room`.
void decode(const Array& array, std::size_t first, std::size_t rows, double* room, Column* columns);

}  // namespace sigmafit
