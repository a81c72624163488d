#include "moments/panel/factor.hpp"

#include <stdexcept>

#include "base/heartbeat.hpp"

namespace sigmafit {
namespace {

/// Codes pass as 32-bit integers with a sign.
constexpr std::size_t most_levels = INT32_MAX;

std::uint64_t pair_word(std::uint32_t level, std::uint32_t code) {
  return std::uint64_t{level} << 32U | code;
}

std::vector<std::uint32_t> add_all(const Codes& from, Codes& to) {
  std::vector<std::uint32_t> places(from.size());
  for (std::size_t code = 0; code < places.size(); ++code) {
    if (code % 65536 == 0) pulse();
    const std::uint64_t word = from.word_of(code);
    places[code] =
        key_word::is_labelled(word) ? to.add(from.label_of(code)) : to.add_whole_number(word);
  }
  return places;
}

}  // namespace

void AbsorbedFactor::find_levels(const Column* codes, std::size_t rows,
                                 std::uint32_t* levels) const {
  const auto code_at = [&](std::size_t column, std::size_t row, double bound) {
    const double code = codes[column].hi[row];
    return static_cast<std::uint32_t>(
        static_cast<std::int32_t>(code >= 0 && code < bound ? code : unseen));
  };
  const auto first_bound = static_cast<double>(columns[0]->size());
  for (std::size_t i = 0; i < rows; ++i) levels[i] = code_at(0, i, first_bound);
  std::vector<std::uint64_t> words(products.empty() ? 0 : rows);
  for (std::size_t j = 1; j < columns.size(); ++j) {
    for (std::size_t i = 0; i < rows; ++i)
      words[i] = pair_word(levels[i], code_at(j, i, most_levels));
    products[j - 1].find_words(words.data(), rows, levels);
  }
}

std::uint32_t AbsorbedFactor::code_of(std::uint32_t level, std::size_t column) const {
  for (std::size_t j = products.size(); j > column; --j) level = products[j - 1].word(level) >> 32U;
  return column == 0 ? level : static_cast<std::uint32_t>(products[column - 1].word(level));
}

AbsorbedFactor AbsorbedFactor::joined(const AbsorbedFactor& other,
                                      std::vector<std::uint32_t>& places) const {
  if (columns.size() != other.columns.size())
    throw std::invalid_argument("sums of different factors cannot be added");
  AbsorbedFactor both{{}, products};
  for (std::size_t j = 0; j < columns.size(); ++j) {
    Codes& codes = *both.columns.emplace_back(std::make_shared<Codes>());
    add_all(*columns[j], codes);
    std::vector<std::uint32_t> own = add_all(*other.columns[j], codes);
    codes.close(unseen);
    if (j > 0) {
      std::vector<std::uint32_t> levels(other.products[j - 1].size());
      for (std::size_t level = 0; level < levels.size(); ++level) {
        const std::uint64_t word = other.products[j - 1].word(level);
        levels[level] = both.products[j - 1].insert(
            pair_word(places[word >> 32U], own[static_cast<std::uint32_t>(word)]));
      }
      own = std::move(levels);
    }
    places = std::move(own);
  }
  return both;
}

void AbsorbedFactor::append_to(std::string& bytes) const {
  append_word(bytes, columns.size());
  for (const auto& codes : columns) {
    append_word(bytes, codes->size());
    for (std::size_t code = 0; code < codes->size(); ++code) {
      const bool is_text = key_word::is_labelled(codes->word_of(code));
      const std::string label = is_text ? codes->label_of(code) : "";
      append_word(bytes, is_text ? key_word::mark | label.size() : codes->word_of(code));
      bytes += label;
    }
  }
  for (const KeyIndex& product : products) {
    append_word(bytes, product.size());
    for (std::size_t level = 0; level < product.size(); ++level)
      append_word(bytes, product.word(level));
  }
}

AbsorbedFactor AbsorbedFactor::read(WordReader& reader) {
  AbsorbedFactor factor;
  const std::size_t count = reader.integer(max_absorbed);
  require_consistent(count > 0);
  while (factor.columns.size() < count) {
    Codes& codes = *factor.columns.emplace_back(std::make_shared<Codes>());
    const std::size_t size = reader.integer(std::min(reader.left(), most_levels));
    for (std::size_t code = 0; code < size; ++code) {
      const std::uint64_t word = reader.integer(UINT64_MAX);
      require_consistent(code == (key_word::is_labelled(word)
                                      ? codes.add(reader.text(word ^ key_word::mark))
                                      : codes.add_whole_number(word)));
    }
    codes.close(unseen);
  }
  for (std::size_t j = 1; j < count; ++j) {
    const std::size_t bound = factor.size();
    KeyIndex& product = factor.products.emplace_back();
    const std::size_t size = reader.integer(std::min(reader.left(), most_levels));
    for (std::size_t level = 0; level < size; ++level) {
      const std::uint64_t word = reader.integer(UINT64_MAX);
      require_consistent(word >> 32U < bound && (word & UINT32_MAX) < factor.columns[j]->size() &&
                         product.insert(word) == level);
    }
  }
  return factor;
}

LevelCounter::LevelCounter(std::vector<std::shared_ptr<Codes>> columns)
    : factor_{std::move(columns), {}}, orders_(factor_.columns.size()), places_(orders_.size()) {
  if (orders_.empty()) throw std::invalid_argument("a factor needs a column");
  factor_.products.resize(orders_.size() - 1);
}

void LevelCounter::number(std::uint32_t* codes, std::size_t rows) {
  for (std::size_t j = 0; j < orders_.size(); ++j) {
    std::uint32_t* const own = codes + j * rows;
    std::uint32_t greatest = 0;
    for (std::size_t i = 0; i < rows; ++i) greatest = std::max(greatest, own[i]);
    if (greatest >= most_levels) throw std::length_error("a factor has too many levels");
    if (greatest >= places_[j].size()) places_[j].resize(greatest + 1);
    std::uint32_t* const places = places_[j].data();
    for (std::size_t i = 0; i < rows; ++i) {
      std::uint32_t& place = places[own[i]];
      if (place == 0) {
        orders_[j].push_back(own[i]);
        place = static_cast<std::uint32_t>(orders_[j].size());
      }
      own[i] = place - 1;
    }
    if (j == 0) continue;
    words_.resize(rows);
    for (std::size_t i = 0; i < rows; ++i) words_[i] = pair_word(codes[i], own[i]);
    factor_.products[j - 1].insert_words(words_.data(), 1, rows, codes);
  }
}

AbsorbedFactor LevelCounter::take() {
  places_ = {};
  for (std::size_t j = 0; j < orders_.size(); ++j) {
    factor_.columns[j]->keep(orders_[j]);
    factor_.columns[j]->close(AbsorbedFactor::unseen);
  }
  return std::move(factor_);
}

}  // namespace sigmafit
