#include "sources/collect.hpp"

#include <utility>

#include "base/machine.hpp"

namespace sigmafit {

void CollectedRows::Words::append(Column column, std::size_t rows) {
  if (column.lo) {
    lo.resize(hi.size());
    lo.insert(lo.end(), column.lo, column.lo + rows);
  }
  hi.insert(hi.end(), column.hi, column.hi + rows);
  if (!lo.empty()) lo.resize(hi.size());
}

class CollectedRows::Collector : public Sink {
 public:
  Collector(std::vector<Words>& columns, Missing missing) : columns_(columns), missing_(missing) {}

  [[nodiscard]] std::size_t products_per_row() const override { return 4 * columns_.size(); }
  std::unique_ptr<Worker> worker() override { return std::make_unique<Copier>(*this); }

 private:
  class Copier : public Worker {
   public:
    explicit Copier(Collector& sink) : sink_(sink), piece_(sink.columns_.size()) {}

    void consume(const Block& block) override {
      screen_.unusable_rows(block, sink_.missing_);
      for (std::size_t j = 0; j < block.columns.size(); ++j)
        piece_[j].append(block.columns[j], block.rows);
      if (block.weights) piece_.back().append({block.weights, nullptr}, block.rows);
    }

    Commit finish_piece() override {
      return [&all = sink_.columns_,
              piece = std::exchange(piece_, std::vector<Words>(piece_.size()))] {
        check_memory("the rows",
                     3.0 * sizeof(double) * static_cast<double>(all.size() * all[0].hi.size()));
        for (std::size_t j = 0; j < all.size(); ++j) {
          const auto& [hi, lo] = piece[j];
          all[j].append({hi.data(), lo.empty() ? nullptr : lo.data()}, hi.size());
        }
      };
    }

   private:
    Collector& sink_;
    Screen screen_;
    std::vector<Words> piece_;
  };

  std::vector<Words>& columns_;
  Missing missing_;
};

CollectedRows::CollectedRows(Source& source, Missing missing, const Schedule& schedule)
    : columns_(source.layout().types.size() + (source.layout().weighted ? 1 : 0)) {
  if (columns_.empty()) return;
  Collector collector(columns_, missing);
  drive(source, collector, schedule);
}

Segment CollectedRows::segment() const {
  Segment segment;
  for (const auto& [hi, lo] : columns_) {
    Array& array = segment.arrays.emplace_back();
    array.values = {reinterpret_cast<const char*>(hi.data()), sizeof(double), 0};
    array.low_words = lo.empty() ? nullptr : lo.data();
    segment.rows = hi.size();
  }
  return segment;
}

}  // namespace sigmafit
