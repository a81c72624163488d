#include "many/groups/keys.hpp"

namespace sigmafit {

void BlockKeys::read(const Block& block) {
  rows_.clear();
  words_ = {block.groups, block.rows};
  if (!key_word::is_among(words_, key_word::missing)) return;
  rows_.resize(block.rows);
  present_.resize(block.rows);
  std::size_t count = 0;
  for (std::uint32_t row = 0; row < block.rows; ++row) {
    const std::uint64_t word = block.groups[row];
    rows_[count] = row;
    present_[count] = word;
    count += word != key_word::missing ? 1 : 0;
  }
  words_ = {present_.data(), count};
}

void BlockKeys::scatter(const double* values, const std::uint32_t* places, double* to,
                        std::size_t step) const {
  const std::size_t rows = count();
  if (values && rows_.empty()) {
    for (std::size_t i = 0; i < rows; ++i) to[places[i] * step] = values[i];
  } else {
    for (std::size_t i = 0; i < rows; ++i) to[places[i] * step] = values ? values[rows_[i]] : 0;
  }
}

}  // namespace sigmafit
