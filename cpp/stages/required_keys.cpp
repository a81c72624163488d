#include "stages/required_keys.hpp"

#include <cmath>

namespace sigmafit {
namespace {

class KeyChecker : public Stage::Worker {
 public:
  KeyChecker(std::size_t predictors, Missing missing)
      : predictors_(predictors), missing_(missing) {}

  void apply(Block& block) override {
    lacking_.clear();
    BadKeys bad;
    for (std::size_t j = 0; j < block.keys.size(); ++j) find_lacking(block, j, bad);
    bad.refuse(block, missing_);
    if (lacking_.empty()) return;
    columns_.assign(block.columns.begin(), block.columns.end());
    double* copy = copies_.reserve((columns_.size() - predictors_) * block.rows);
    for (Column& target : std::span(columns_).subspan(predictors_)) {
      std::copy_n(target.hi, block.rows, copy);
      for (const auto row : lacking_) copy[row] = std::nan("");
      target.hi = copy;
      copy += block.rows;
    }
    block.columns = columns_;
  }

 private:
  void find_lacking(const Block& block, std::size_t j, BadKeys& bad) {
    const KeyColumn& key = block.keys[j];
    const auto note = [&](std::uint32_t row, double value) {
      const bool counts = !block.weights || block.weights[row] != 0;
      if (std::isinf(value) || (missing_ == Missing::raise && counts))
        bad.note(bad_key(block, row, j, value));
      lacking_.push_back(row);
    };
    if (!key.is_text()) {
      std::uint32_t* const rows = suspects_.reserve(block.rows);
      const auto count = kernel().sums.find_suspects(&key.numbers, 1, nullptr, block.rows, rows);
      for (const auto row : std::span(rows, count)) note(row, key.numbers.hi[row]);
      return;
    }
    const bool has_whole_entries = key.dictionary && !lacks_a_label(*key.dictionary);
    for (std::uint32_t row = 0; row < block.rows; ++row) {
      if (has_whole_entries ? key.entries[row] < 0 : !key.text_at(row).data())
        note(row, std::nan(""));
    }
  }

  bool lacks_a_label(const Dictionary& dictionary) {
    for (const auto& [known, answer] : dictionaries_) {
      if (known.get() == &dictionary) return answer;
    }
    bool lacks = false;
    for (std::size_t entry = 0; entry < dictionary.size && !lacks; ++entry)
      lacks = !dictionary.label_at(entry).data();
    if (dictionaries_.size() == 4) dictionaries_.clear();
    return dictionaries_.emplace_back(dictionary.shared_from_this(), lacks).second;
  }

  std::size_t predictors_;
  Missing missing_;
  std::vector<std::uint32_t> lacking_;
  std::vector<Column> columns_;
  std::vector<std::pair<std::shared_ptr<const Dictionary>, bool>> dictionaries_;
  Buffer<std::uint32_t> suspects_;
  Buffer<double> copies_;
};

}  // namespace

std::unique_ptr<Stage::Worker> RequiredKeys::worker() {
  return std::make_unique<KeyChecker>(predictors_, missing_);
}

}  // namespace sigmafit
