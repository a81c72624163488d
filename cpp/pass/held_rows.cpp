#include "pass/held_rows.hpp"

#include <algorithm>

namespace sigmafit {

void HeldRows::append(const Block& block, std::size_t first, std::size_t count) {
  const std::size_t start = values_.size();
  values_.resize(start + count * (1 + 2 * block.columns.size()));
  double* to = values_.data() + start;
  for (std::size_t row = first; row < first + count; ++row) {
    *to++ = block.weights ? block.weights[row] : 1;
    for (const auto [hi, lo] : block.columns) {
      *to++ = hi[row];
      *to++ = lo ? lo[row] : 0;
    }
  }
  rows_ += count;
  has_low_words_ |= std::ranges::any_of(block.columns, &Column::lo);
}

void HeldRows::append(const HeldRows& other) {
  values_.insert(values_.end(), other.values_.begin(), other.values_.end());
  rows_ += other.rows_;
  has_low_words_ |= other.has_low_words_;
}

Block HeldRowReader::read(const HeldRows& held, std::span<const std::uint32_t> rows,
                          std::span<const std::uint32_t> columns) {
  const std::size_t width = held.values_.size() / held.rows_;
  const std::size_t stride = column_stride(rows.size());
  const std::size_t count = columns.size();
  double* const values = values_.reserve((1 + 2 * count) * stride);
  // A few rows at a time, whose lines stay in the cache from one column to the next.
  constexpr std::size_t together = 16;
  for (std::size_t first = 0; first < rows.size(); first += together) {
    const auto gather = [&](std::size_t place, double* to) {
      for (std::size_t i = first; i < std::min(first + together, rows.size()); ++i)
        to[i] = held.values_[rows[i] * width + place];
    };
    gather(0, values);
    for (std::size_t j = 0; j < count; ++j) {
      gather(1 + 2 * columns[j], values + (1 + j) * stride);
      if (held.has_low_words_) gather(2 + 2 * columns[j], values + (1 + count + j) * stride);
    }
  }
  const auto unless_all = [&](double usual, const double* own) {
    return std::all_of(own, own + rows.size(), [&](double x) { return x == usual; }) ? nullptr
                                                                                     : own;
  };
  columns_.clear();
  for (std::size_t j = 0; j < count; ++j) {
    columns_.push_back(
        {values + (1 + j) * stride,
         held.has_low_words_ ? unless_all(0, values + (1 + count + j) * stride) : nullptr});
  }
  return {0, rows.size(), columns_, unless_all(1, values), {}, {}};
}

}  // namespace sigmafit
