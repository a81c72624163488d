#include "sources/short_texts.hpp"

#include <algorithm>
#include <array>

#include "base/batches.hpp"
#include "base/hashing.hpp"

namespace sigmafit {
namespace {

constexpr std::size_t batch = 256;
constexpr std::size_t trial_rows = 6000;

std::uint64_t difference(ShortText a, ShortText b) {
  return (a.first ^ b.first) | (a.second ^ b.second);
}

std::size_t home_of(ShortText text, unsigned bits) {
  return Fingerprint{text.first, text.second}.hash(0) >> (64 - bits);
}

}  // namespace

ShortTexts::ShortTexts(std::size_t most_entries)
    : most_entries_(std::min<std::size_t>(most_entries, UINT16_MAX)),
      texts_(std::make_shared<std::vector<ShortText>>()),
      slots_(std::size_t{1} << bits_) {
  // Labels are views of these, which must not move.
  texts_->reserve(most_entries_ + 1);
  texts_->push_back({ShortText::missing_size, 0});
  dictionary_ = std::make_shared<Dictionary>(0, [texts = texts_](std::size_t entry) {
    const ShortText& text = (*texts)[entry + 1];
    return std::string_view(reinterpret_cast<const char*>(&text) + 4, text.size());
  });
}

const Dictionary* ShortTexts::code(const ReadShortTexts& read, std::size_t first, std::size_t rows,
                                   std::int32_t* entries) {
  std::array<ShortText, batch> room;
  for (std::size_t done = 0; done < rows && dictionary_; done += batch) {
    const std::size_t count = std::min(batch, rows - done);
    rows_ += count;
    const bool is_coded = code_batch(read(first + done, count, room.data()), count, entries + done);
    // Texts that hardly repeat at first will be too many.
    if (!is_coded || (rows_ > trial_rows && 20 * dictionary_->size > 19 * rows_))
      dictionary_ = nullptr;
  }
  return dictionary_.get();
}

bool ShortTexts::code_batch(const ShortText* texts, std::size_t count, std::int32_t* entries) {
  const std::uint16_t* const slots = slots_.data();
  const ShortText* const known = texts_->data();
  const unsigned bits = bits_;
  // Without a branch, so that the cache misses of many rows overlap.
  std::array<std::uint64_t, batch> differences;
  std::uint64_t any = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const ShortText text = texts[i];
    const std::size_t place = slots[home_of(text, bits)];
    entries[i] = static_cast<std::int32_t>(place) - 1;
    any |= differences[i] = difference(known[place], text);
  }
  if (any == 0) return true;
  std::array<std::uint32_t, batch> doubtful;
  const auto differs = [&](std::size_t i) { return differences[i] != 0; };
  for (const std::size_t i : list_where(count, doubtful.data(), differs)) {
    entries[i] = slots_[slot_of(texts[i])] - 1;
    if (entries[i] >= 0 || texts[i].size() == ShortText::missing_size) continue;
    entries[i] = static_cast<std::int32_t>(dictionary_->size);
    if (!add(texts[i])) return false;
  }
  return true;
}

std::size_t ShortTexts::slot_of(ShortText text) const {
  std::size_t slot = home_of(text, bits_);
  while (slots_[slot] != 0 && difference((*texts_)[slots_[slot]], text) != 0)
    slot = (slot + 1) & (slots_.size() - 1);
  return slot;
}

bool ShortTexts::add(ShortText text) {
  if (text.size() > ShortText::most_bytes || dictionary_->size == most_entries_) return false;
  texts_->push_back(text);
  const std::size_t size = ++dictionary_->size;
  // Mostly empty while that is cheap, since the rows of a text that collides take a second look.
  const bool is_full = size * (size < 1024 ? 32 : 4) > slots_.size();
  if (is_full) slots_.assign(std::size_t{1} << (bits_ += 2), 0);
  for (std::size_t place = is_full ? 1 : size; place <= size; ++place)
    slots_[slot_of((*texts_)[place])] = static_cast<std::uint16_t>(place);
  return true;
}

}  // namespace sigmafit
