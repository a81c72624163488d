#include "pass/held_rows.hpp"

#include <optional>
#include <utility>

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
}

void HeldRows::append(const HeldRows& other) {
  values_.insert(values_.end(), other.values_.begin(), other.values_.end());
  rows_ += other.rows_;
}

Block HeldRowReader::read(const HeldRows& held, std::span<const std::uint32_t> rows,
                          std::span<const std::uint32_t> columns) {
  const std::size_t width = held.values_.size() / held.rows_;
  const std::size_t stride = column_stride(rows.size());
  double* next = values_.reserve((1 + 2 * columns.size()) * stride);
  // Null if all values are the usual one.
  const auto gather = [&](std::size_t place, std::optional<double> usual) -> const double* {
    bool is_needed = false;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      next[i] = held.values_[rows[i] * width + place];
      is_needed |= next[i] != usual;
    }
    return is_needed ? std::exchange(next, next + stride) : nullptr;
  };
  columns_.clear();
  for (const std::size_t j : columns)
    columns_.push_back({gather(1 + 2 * j, std::nullopt), gather(2 + 2 * j, 0)});
  return {0, rows.size(), columns_, gather(0, 1), {}, {}};
}

}  // namespace sigmafit
