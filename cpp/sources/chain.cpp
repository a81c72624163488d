#include "sources/chain.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace sigmafit {
namespace {

/// Marks any fault as that of this part.
template <class Step>
auto in_part(std::size_t part, Step step) {
  try {
    return step();
  } catch (Fault& fault) {
    fault.part = part;
    throw;
  }
}

}  // namespace

class Chain::ChainReader : public Source::Reader {
 public:
  explicit ChainReader(Chain& chain) : chain_(chain) {}

  std::size_t open(const Piece& piece) override {
    const auto& claimed = *static_cast<const PartPiece*>(piece.contents.get());
    part_ = &claimed.part;
    std::size_t rows = 0;
    const auto open_own = [&] {
      if (!reader_ || number_ != part_->number) reader_ = part_->source.reader();
      number_ = part_->number;
      rows = in_part(number_, [&] { return reader_->open(claimed.piece); });
    };
    is_numbered_ = false;
    chain_.turns_.take(piece.number, open_own, [&] {
      if (claimed.piece.number == 0) part_->first_row = chain_.opened_rows_;
      chain_.opened_rows_ += rows;
      if (chain_.opened_rows_ > chain_.rows_.value_or(chain_.opened_rows_)) {
        throw std::length_error("the table has more rows than it said");
      }
      return is_numbered_ = true;
    });
    return rows;
  }

  const Block* next() override {
    if (!is_numbered_) return nullptr;
    const Block* own = in_part(number_, [&] { return reader_->next(); });
    if (own == nullptr) {
      ++part_->read;
      return nullptr;
    }
    block_ = *own;
    block_.first_row += part_->first_row;
    return &block_;
  }

  void locate(BadValue& bad) override {
    bad.row -= part_->first_row;
    bad.part = number_;
    in_part(number_, [&] { reader_->locate(bad); });
  }

 private:
  Chain& chain_;
  Part* part_ = nullptr;
  std::size_t number_ = 0;
  bool is_numbered_ = false;  ///< not after an earlier piece has failed
  std::unique_ptr<Reader> reader_;
  Block block_;
};

Chain::Chain(Source& first, NextPart next, std::optional<std::size_t> rows)
    : next_(std::move(next)), rows_(rows), layout_(first.layout()), merged_(layout_) {
  parts_.emplace_back(first, 0);
}

std::size_t Chain::plan(std::size_t products_per_row) {
  // Parts are fetched by one thread, which cannot feed any number of others.
  constexpr std::size_t most_threads = 24;
  products_per_row_ = products_per_row;
  const std::size_t own = parts_.front().source.plan(products_per_row);
  if (!rows_) return std::max(own, most_threads);
  return std::max(own, std::min(*rows_ / (thread_products / products_per_row + 1), most_threads));
}

bool Chain::fetch_part() {
  const std::size_t number = parts_.back().number + 1;
  while (!parts_.empty() && parts_.front().read == parts_.front().claimed) parts_.pop_front();
  Source* const source = next_(number - parts_.size());
  if (source == nullptr) return false;
  const Layout& layout = source->layout();
  if (layout.types.size() != layout_.types.size() || layout.predictors != layout_.predictors ||
      layout.weighted != layout_.weighted || layout.keys != layout_.keys) {
    throw std::invalid_argument("the parts differ in their columns");
  }
  in_part(number, [&] { merge_types(merged_.types, layout.types); });
  parts_.emplace_back(*source, number).source.plan(products_per_row_);
  return true;
}

bool Chain::claim(Piece& piece) {
  while (true) {
    Part& part = parts_.back();
    Piece own;
    own.number = part.claimed;
    if (in_part(part.number, [&] { return part.source.claim(own); })) {
      ++part.claimed;
      progress_ = part.source.progress();
      piece.contents = std::make_shared<PartPiece>(PartPiece{part, std::move(own)});
      return true;
    }
    if (!fetch_part()) return false;
  }
}

std::unique_ptr<Source::Reader> Chain::reader() { return std::make_unique<ChainReader>(*this); }

}  // namespace sigmafit
