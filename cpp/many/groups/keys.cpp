#include "many/groups/keys.hpp"

namespace sigmafit {

void BlockKeys::read(const Block& block) {
  rows_.clear();
  words_ = {block.groups, block.rows};
  if (!key_word::is_among(words_, key_word::missing)) return;
  present_.clear();
  for (std::uint32_t row = 0; row < block.rows; ++row) {
    if (words_[row] == key_word::missing) continue;
    rows_.push_back(row);
    present_.push_back(words_[row]);
  }
  words_ = present_;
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
