#include "many/windows/piece.hpp"

#include <cmath>

#include "pass/row_sink.hpp"

namespace sigmafit {
namespace {

Time time_of(double hi, double lo) {
  if (std::abs(hi) < 0x1p62) return static_cast<std::int64_t>(hi) + static_cast<std::int64_t>(lo);
  return std::abs(hi) < 0x1p100 ? static_cast<Time>(hi) + static_cast<Time>(lo) : RowPiece::no_time;
}

/// Times that come as categories or objects are labelled by their number.
Time time_of(std::string_view label) {
  const bool is_negative = label.starts_with('-');
  label.remove_prefix(is_negative ? 1 : 0);
  if (label.empty() || label.size() > 30) return RowPiece::no_time;
  Time time = 0;
  for (const char digit : label) {
    if (digit < '0' || digit > '9') return RowPiece::no_time;
    time = 10 * time + (digit - '0');
  }
  return is_negative ? -time : time;
}

}  // namespace

void RowPiece::append(const Block& block, KeyRoles roles) {
  const std::size_t width = block.columns.size();
  const std::size_t first = rows;
  rows += block.rows;
  words.resize(2 * width + 1);
  const auto extend = [&](std::vector<double>& own, const double* more) {
    if (!more && own.empty()) return;
    own.resize(more ? first : rows);
    if (more) own.insert(own.end(), more, more + block.rows);
  };
  for (std::size_t j = 0; j < width; ++j) {
    extend(words[j], block.columns[j].hi);
    extend(words[width + j], block.columns[j].lo);
  }
  extend(words.back(), block.weights);
  if (roles.groups > 0) groups.insert(groups.end(), block.groups, block.groups + block.rows);

  if (roles.has_time) {
    const KeyColumn& key = block.keys[roles.groups];
    const auto [hi, lo] = key.numbers;
    times.resize(rows);
    for (std::size_t i = 0; i < block.rows; ++i)
      times[first + i] = key.is_text() ? time_of(key.text_at(i)) : time_of(hi[i], lo ? lo[i] : 0);
  }
  std::string label;
  for (std::size_t i = 0; roles.kept > 0 && i < block.rows; ++i) {
    for (const KeyColumn& key : block.keys.last(roles.kept))
      cell_ends.push_back(cells.append(cell_of(key, i, label)).size());
  }
}

void RowPiece::clear() {
  rows = 0;
  for (auto& own : words) own.clear();
  groups.clear();
  times.clear();
  cells.clear();
  cell_ends.clear();
}

}  // namespace sigmafit
