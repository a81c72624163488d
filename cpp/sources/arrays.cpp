#include "sources/arrays.hpp"

#include <algorithm>

namespace sigmafit {

std::vector<Segment> cut_at_chunks(Segment whole, std::vector<ChunkedPlace> chunked) {
  std::vector<Segment> segments;
  std::vector<std::size_t> left(chunked.size());
  while (whole.rows > 0) {
    for (std::size_t c = 0; c < chunked.size(); ++c) {
      if (left[c] > 0) continue;
      auto& [is_key, place, chunks] = chunked[c];
      if (is_key) whole.keys[place] = chunks.front().contents;
      if (!is_key) whole.arrays[place] = chunks.front().contents.numbers;
      left[c] = chunks.front().rows;
      chunks = chunks.subspan(1);
    }
    const std::size_t rows = segments.emplace_back(whole).rows = std::ranges::min(left);
    for (Array& array : whole.arrays) array.skip(rows);
    for (KeyArray& key : whole.keys) key.skip(rows);
    for (std::size_t& count : left) count -= rows;
    whole.rows -= rows;
  }
  return segments;
}

}  // namespace sigmafit
