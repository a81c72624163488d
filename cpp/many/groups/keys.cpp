#include "many/groups/keys.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "kernels/dispatch.hpp"

namespace sigmafit {
namespace {

std::uint64_t integer_at(Column column, std::size_t row) {
  // The high word of the greatest integers rounds up to 2^63, which does not convert.
  const auto whole = [](double x) {
    return x == 0x1p63 ? std::uint64_t{1} << 63U
                       : static_cast<std::uint64_t>(static_cast<std::int64_t>(x));
  };
  return whole(column.hi[row]) + (column.lo ? whole(column.lo[row]) : 0);
}

bool is_whole(double x) {
  return std::abs(x) <= 0x1p63 &&
         (std::abs(x) >= 0x1p52 || static_cast<double>(static_cast<std::int64_t>(x)) == x);
}

/// One of `count` numbers, by the seed and the round alone.
std::uint64_t draw(std::uint64_t seed, std::uint64_t round, std::uint64_t count) {
  return (scrambled(scrambled(seed + 1) ^ scrambled(round)) >> 32U) * count >> 32U;
}

}  // namespace

void BlockKeys::find_rows(const Block& block, Missing missing) {
  const auto is_good = [&](const KeyColumn& key, std::size_t row) {
    return key.texts ? key.texts[row].data() != nullptr : is_whole(key.numbers.hi[row]);
  };
  bool all_good = true;
  for (const KeyColumn& key : block.keys) {
    for (std::size_t row = 0; row < block.rows; ++row) all_good &= is_good(key, row);
  }
  if (all_good) return;
  for (std::uint32_t row = 0; row < block.rows; ++row) {
    bool has_key = true;
    for (std::size_t j = 0; j < block.keys.size(); ++j) {
      if (is_good(block.keys[j], row)) continue;
      has_key = false;
      const double value = block.keys[j].texts ? std::nan("") : block.keys[j].numbers.hi[row];
      if (std::isnan(value) && missing != Missing::raise) continue;
      throw BadValue(std::isnan(value) ? BadValue::Problem::missing : BadValue::Problem::bad_key,
                     block.first_row + row, block.columns.size() + (block.weights ? 1 : 0) + j,
                     value);
    }
    if (has_key) rows_.push_back(row);
  }
  words_.resize(rows_.size());
}

void BlockKeys::read(const Block& block, Missing missing) {
  rows_.clear();
  ends_.clear();
  words_.resize(block.rows);
  const bool is_lone_number = block.keys.size() == 1 && !block.keys[0].texts;
  const Column numbers = block.keys[0].numbers;
  if (is_lone_number && !numbers.lo &&
      kernel().convert.to_integers(numbers.hi, block.rows, words_.data()))
    return;

  find_rows(block, missing);
  if (is_lone_number) {
    for (std::size_t i = 0; i < count(); ++i) words_[i] = integer_at(numbers, row(i));
    return;
  }
  ends_.assign(count() + 1, 0);
  for (std::size_t i = 0; i < count(); ++i) {
    ends_[i + 1] = ends_[i];
    for (const KeyColumn& column : block.keys)
      ends_[i + 1] += column.texts ? 4 + column.texts[row(i)].size() : 8;
    if (ends_[i + 1] - ends_[i] > max_key_bytes)
      throw std::length_error("a key is longer than 16 MiB");
  }
  bytes_.resize(ends_.back());
  char* next = bytes_.data();
  const auto append = [&](const void* data, std::size_t size) {
    std::memcpy(next, data, size);
    next += size;
  };
  for (std::size_t i = 0; i < count(); ++i) {
    for (const KeyColumn& column : block.keys) {
      const std::uint64_t word =
          column.texts ? column.texts[row(i)].size() : integer_at(column.numbers, row(i));
      if (!column.texts) {
        append(&word, 8);
        continue;
      }
      append(&word, 4);
      copy_bytes(column.texts[row(i)], std::exchange(next, next + word));
    }
  }
  for (std::size_t i = 0; i < count(); ++i) words_[i] = Key::of_bytes(key(i).bytes).word;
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

// The number of rows is not known beforehand, so they are dealt in rounds: each round of `folds`
// rows gives one to every fold, and each of about 1 / `holdout` rows holds one out.
void BlockKeys::deal(std::uint64_t first_row, std::size_t rows, const RandomSplit& dealing) {
  rows_.clear();
  ends_.clear();
  words_.assign(rows, 0);
  const std::uint64_t end = first_row + rows;
  if (const std::uint64_t folds = dealing.folds) {
    for (std::uint64_t round = first_row / folds, row = first_row; row < end; ++round) {
      std::uint64_t fold = draw(dealing.seed, round, folds) + (row - round * folds);
      for (; row < std::min((round + 1) * folds, end); ++row, ++fold) {
        words_[row - first_row] = fold < folds ? fold : fold - folds;
      }
    }
    return;
  }
  const auto start_of = [&](std::uint64_t round) {
    return static_cast<std::uint64_t>(
        std::llround(std::min(static_cast<double>(round) / dealing.holdout, 0x1p62)));
  };
  auto round = static_cast<std::uint64_t>(
      std::max(static_cast<double>(first_row) * dealing.holdout - 1, 0.0));
  for (std::uint64_t start = start_of(round); start < end; ++round) {
    const std::uint64_t next = start_of(round + 1);
    const std::uint64_t held = start + draw(dealing.seed, round, next - start);
    if (held >= first_row && held < end) words_[held - first_row] = 1;
    start = next;
  }
}

void KeyIndex::insert_words(const void* words, std::size_t step, std::size_t count,
                            std::uint32_t* ids) {
  for (std::size_t i = 0; i < count; ++i) {
    // These stay in registers until a key is new, or is not in its own slot.
    const std::uint32_t* const slots = slots_.data();
    const std::uint64_t* const known = words_.data();
    const std::size_t mask = slots_.size() - 1;
    std::uint64_t word = 0;
    for (;; ++i) {
      if (i == count) return;
      std::memcpy(&word, static_cast<const char*>(words) + i * step * sizeof word, sizeof word);
      const std::uint32_t entry = slots[home_of(word, mask)];
      if (entry == 0 || known[entry - 1] != word) break;
      ids[i] = entry - 1;
    }
    ids[i] = insert({word, {}});
  }
}

std::uint32_t KeyIndex::add(Key wanted, std::size_t slot) {
  const auto id = static_cast<std::uint32_t>(size());
  words_.push_back(wanted.word);
  if (!wanted.bytes.empty()) ends_.push_back(bytes_.append(wanted.bytes).size());
  slots_[slot] = id + 1;
  // Mostly empty, since a collision costs a mispredicted branch on every row of its keys.
  if (8 * size() > slots_.size()) {
    slots_.assign(4 * slots_.size(), 0);
    for (std::uint32_t i = 0; i <= id; ++i) slots_[slot_of(key(i))] = i + 1;
  }
  return id;
}

}  // namespace sigmafit
