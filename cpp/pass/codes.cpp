#include "pass/codes.hpp"

#include <cmath>
#include <mutex>

namespace sigmafit {

Codes::Codes(const std::vector<std::string>& labels, double otherwise) {
  for (const std::string& label : labels) add(label);
  close(otherwise);
}

std::uint32_t Codes::add(std::string_view label) {
  std::uint64_t word = 0;
  levels_.look_up({&label, 1}, &word, NewLevels::add);
  return words_.insert(word);
}

void Codes::keep(std::span<const std::uint32_t> codes) {
  if (codes.size() == size() && std::ranges::is_sorted(codes)) return;
  std::vector<std::uint64_t> words(codes.size());
  std::ranges::transform(codes, words.begin(), [&](auto code) { return word_of(code); });
  words_.clear();
  for (const auto word : words) words_.insert(word);
}

void Codes::close(double otherwise) {
  policy_ = NewLevels::miss;
  otherwise_ = otherwise;
}

void Codes::Coder::code(const KeyColumn& keys, std::size_t rows, double* output) {
  std::uint64_t* const words = words_.reserve(rows);
  std::uint32_t* const ids = ids_.reserve(rows);
  keys_.code(keys, rows, words);
  const bool has_all = [&] {
    const std::shared_lock lock(codes_.mutex_);
    return codes_.words_.find_words(words, rows, ids);
  }();
  for (std::size_t i = 0; i < rows; ++i) output[i] = static_cast<std::int32_t>(ids[i]);
  if (has_all) return;

  std::unique_lock lock(codes_.mutex_, std::defer_lock);
  for (std::size_t i = 0; i < rows; ++i) {
    if (ids[i] != KeyIndex::absent) continue;
    if (words[i] == key_word::missing) {
      const bool is_infinite = !keys.is_text() && std::isinf(keys.numbers.hi[i]);
      output[i] = is_infinite ? keys.numbers.hi[i] : std::nan("");
    } else if (codes_.policy_ == NewLevels::miss) {
      codes_.has_met_others_.store(true, std::memory_order_relaxed);
      output[i] = codes_.otherwise_;
    } else if (i > 0 && words[i] == words[i - 1]) {
      output[i] = output[i - 1];
    } else {
      if (!lock) lock.lock();
      output[i] = codes_.words_.insert(words[i]);
    }
  }
}

}  // namespace sigmafit
