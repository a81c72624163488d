#include "pass/levels.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "base/batches.hpp"
#include "base/buffer.hpp"
#include "kernels/dispatch.hpp"

namespace sigmafit {
namespace {

constexpr std::uint64_t unknown = Levels::unknown;

std::optional<std::uint64_t> whole_number_in(std::string_view label) {
  std::int64_t number = 0;
  if (std::from_chars(label.data(), label.data() + label.size(), number).ec != std::errc() ||
      std::to_string(number) != label || key_word::is_labelled(number)) {
    return std::nullopt;
  }
  return number;
}

std::optional<__int128> as_whole(DD number) {
  const auto is_whole = [](double x) { return std::abs(x) < 0x1p126 && std::trunc(x) == x; };
  if (!is_whole(number.hi) || !is_whole(number.lo)) return std::nullopt;
  if (std::abs(number.hi) < 0x1p63) {  // spares a slow conversion
    return __int128{static_cast<std::int64_t>(number.hi)} + static_cast<std::int64_t>(number.lo);
  }
  return static_cast<__int128>(number.hi) + static_cast<__int128>(number.lo);
}

}  // namespace

std::string label_of_number(DD number) {
  std::array<char, 400> text{};
  char* const end = text.data() + text.size();
  const auto whole = as_whole(number);
  if (!whole) {
    return {text.data(), std::to_chars(text.data(), end, number.hi, std::chars_format::fixed).ptr};
  }
  char* start = end;
  for (__int128 rest = *whole < 0 ? -*whole : *whole; rest > 0 || start == end; rest /= 10) {
    *--start = static_cast<char>('0' + rest % 10);
  }
  if (*whole < 0) *--start = '-';
  return {start, end};
}

[[gnu::always_inline]] inline std::size_t Levels::slot_of(std::span<const Slot> slots,
                                                          std::string_view label, Fingerprint print,
                                                          std::uint64_t hash) const {
  const std::size_t mask = slots.size() - 1;
  for (std::size_t place = hash >> 24U & mask;; place = (place + 1) & mask) {
    const Slot& slot = slots[place];
    const bool is_alike = ((slot.print.first ^ print.first) | (slot.print.second ^ print.second) |
                           (slot.size ^ label.size())) == 0;
    if (__builtin_expect(is_alike && label.size() <= Fingerprint::exact_bytes, 1) ||
        slot.word == unknown || (is_alike && label_at(slot.code) == label)) {
      return place;
    }
  }
}

/// Returns whether all were known.
bool Levels::find_known(std::span<const std::string_view> labels, std::uint64_t* words) const {
  const std::span<const Slot> slots = slots_;
  bool all_known = true;
  const auto find = [&](std::size_t i, Fingerprint print, std::uint64_t hash) {
    const std::uint64_t word =
        labels[i].data() ? slots[slot_of(slots, labels[i], print, hash)].word : key_word::missing;
    all_known &= word != unknown;
    words[i] = word;
  };
  if (ends_.size() < 1000) {
    for (std::size_t i = 0; i < labels.size(); ++i) {
      const Fingerprint print = Fingerprint::of(labels[i]);
      find(i, print, print.hash(labels[i].size()));
    }
    return all_known;
  }
  // Each step is taken for many labels, so that their cache misses overlap.
  constexpr std::size_t batch = 64;
  std::array<Fingerprint, batch> prints{};
  std::array<std::uint64_t, batch> hashes{};
  for (std::size_t first = 0; first < labels.size(); first += batch) {
    const std::size_t count = std::min(batch, labels.size() - first);
    for (std::size_t i = 0; i < count; ++i) {
      prints[i] = Fingerprint::of(labels[first + i]);
      hashes[i] = prints[i].hash(labels[first + i].size());
      __builtin_prefetch(&slots[hashes[i] >> 24U & (slots.size() - 1)]);
    }
    for (std::size_t i = 0; i < count; ++i) find(first + i, prints[i], hashes[i]);
  }
  return all_known;
}

std::uint64_t Levels::add(std::string_view label) {
  const Fingerprint print = Fingerprint::of(label);
  const std::uint64_t hash = print.hash(label.size());
  Slot& slot = slots_[slot_of(slots_, label, print, hash)];
  if (slot.word != unknown) return slot.word;
  const auto code = static_cast<std::uint32_t>(ends_.size() - 1);
  if (code == key_word::code_of(key_word::unseen) || label.size() > UINT32_MAX)
    throw std::length_error("the keys are too many or too long");
  const std::uint64_t word = whole_number_in(label).value_or(key_word::labelled(hash >> 56U, code));
  ends_.push_back(bytes_.append(label).size());
  slot = {print, word, static_cast<std::uint32_t>(label.size()), code};
  // Mostly empty while that is cheap, since a collision costs its rows a mispredicted branch.
  const std::size_t room = code < 256 ? 32 : (code < 100'000 ? 4 : 2);
  if (room * ends_.size() > slots_.size()) {
    const std::size_t count = (code < 100'000 ? 4 : 2) * slots_.size();
    for (const Slot& old : std::exchange(slots_, on_huge_pages<Slot>(count))) {
      if (old.word == unknown) continue;
      slots_[slot_of(slots_, label_at(old.code), old.print, old.print.hash(old.size))] = old;
    }
  }
  return word;
}

void Levels::look_up(std::span<const std::string_view> labels, std::uint64_t* words,
                     NewLevels policy) {
  if (const std::shared_lock lock(mutex_); find_known(labels, words)) return;
  std::unique_lock lock(mutex_, std::defer_lock);
  if (policy == NewLevels::add) lock.lock();
  for (std::size_t i = 0; i < labels.size(); ++i) {
    if (words[i] != unknown) continue;
    words[i] = lock ? add(labels[i]) : whole_number_in(labels[i]).value_or(key_word::unseen);
  }
}

std::string Levels::label_of(std::uint64_t word) const {
  if (!key_word::is_labelled(word)) return std::to_string(static_cast<std::int64_t>(word));
  return std::string(label_at(key_word::code_of(word)));
}

void KeyCoder::code(const KeyColumn& keys, std::size_t rows, std::uint64_t* words) {
  if (keys.dictionary) return code_entries(keys, rows, words);
  if (keys.texts) return levels_.look_up({keys.texts, rows}, words, policy_);
  const auto [hi, lo] = keys.numbers;
  if (!lo && kernel().convert.to_integers(hi, rows, key_word::missing, words)) return;
  for (std::size_t i = 0; i < rows; ++i) words[i] = code_number({hi[i], lo ? lo[i] : 0});
}

/// Each entry is looked up once, when a row first uses it.
void KeyCoder::code_entries(const KeyColumn& keys, std::size_t rows, std::uint64_t* words) {
  if (dictionary_.get() != keys.dictionary) {
    dictionary_ = keys.dictionary->shared_from_this();
    entry_words_.assign(1, key_word::missing);
    unknown_entries_ = 0;
  }
  unknown_entries_ += dictionary_->size + 1 - entry_words_.size();
  entry_words_.resize(dictionary_->size + 1, unknown);
  std::uint64_t* const word_of = entry_words_.data() + 1;
  for (std::size_t i = 0; i < rows; ++i) words[i] = word_of[keys.entries[i]];
  if (unknown_entries_ == 0 || !key_word::is_among({words, rows}, unknown)) return;
  const auto waiting = list_where(rows, waiting_rows_.reserve(rows),
                                  [=](std::size_t i) { return words[i] == unknown; });
  std::vector<std::int32_t> fresh(waiting.size());
  std::size_t distinct = 0;
  for (const std::uint32_t i : waiting) {
    fresh[distinct] = keys.entries[i];
    distinct += std::exchange(word_of[keys.entries[i]], key_word::missing) == unknown ? 1 : 0;
  }
  fresh.resize(distinct);
  unknown_entries_ -= distinct;
  std::vector<std::string_view> labels(distinct);
  std::ranges::transform(fresh, labels.begin(), std::cref(dictionary_->label_at));
  std::vector<std::uint64_t> found(distinct);
  levels_.look_up(labels, found.data(), policy_);
  for (std::size_t f = 0; f < distinct; ++f) word_of[fresh[f]] = found[f];
  for (const std::uint32_t i : waiting) words[i] = word_of[keys.entries[i]];
}

std::uint64_t KeyCoder::code_number(DD number) {
  if (!std::isfinite(number.hi)) return key_word::missing;
  if (const auto whole = as_whole(number)) {
    const auto narrow = static_cast<std::int64_t>(*whole);
    if (narrow == *whole && !key_word::is_labelled(narrow)) return narrow;
  }
  // Writing a label takes far longer than remembering the last ones does.
  constexpr std::size_t bits = 12;
  numbers_.resize(std::size_t{1} << bits);
  const Fingerprint print{to_bits(number.hi), to_bits(number.lo)};
  Remembered& known = numbers_[print.hash(0) >> (64 - bits)];
  if (!is_same(known.number, number)) {
    const std::string label = label_of_number(known.number = number);
    const std::vector<std::string_view> labels{label};
    std::vector<std::uint64_t> words(labels.size());
    levels_.look_up(labels, words.data(), policy_);
    known.word = words[0];
  }
  return known.word;
}

}  // namespace sigmafit
