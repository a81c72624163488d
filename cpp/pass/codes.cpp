#include "pass/codes.hpp"

#include <cmath>

namespace sigmafit {

Codes::Codes(const std::vector<std::string>& labels, double otherwise)
    : policy_(NewLevels::miss), otherwise_(otherwise) {
  const std::vector<std::string_view> views(labels.begin(), labels.end());
  std::vector<std::uint64_t> words(labels.size());
  levels_.look_up(views, words.data(), NewLevels::add);
  for (const auto word : words) words_.insert(word);
}

double Codes::code_of(std::uint64_t word) {
  if (word == key_word::missing) return std::nan("");
  if (policy_ == NewLevels::add) return words_.insert(word);
  const auto code = words_.find(word);
  has_met_others_ |= !code;
  return code ? *code : otherwise_;
}

void Codes::Coder::code(const KeyColumn& keys, std::size_t rows, double* output) {
  constexpr std::size_t most_known = 1U << 20U;
  if (known_.size() > most_known) {
    known_ = {};
    known_codes_.clear();
  }
  std::uint64_t* const words = words_.reserve(rows);
  std::uint32_t* const ids = ids_.reserve(rows);
  keys_.code(keys, rows, words);
  known_.insert_words(words, 1, rows, ids);
  if (known_codes_.size() < known_.size()) {
    const std::scoped_lock lock(codes_.mutex_);
    while (known_codes_.size() < known_.size())
      known_codes_.push_back(codes_.code_of(known_.word(known_codes_.size())));
  }
  const double* const codes = known_codes_.data();
  for (std::size_t i = 0; i < rows; ++i) output[i] = codes[ids[i]];
  if (keys.is_text() || !known_.find(key_word::missing)) return;
  for (std::size_t i = 0; i < rows; ++i)
    output[i] = std::isinf(keys.numbers.hi[i]) ? keys.numbers.hi[i] : output[i];
}

}  // namespace sigmafit
