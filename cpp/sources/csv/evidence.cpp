#include "sources/csv/evidence.hpp"

#include <cmath>
#include <stdexcept>
#include <utility>

namespace sigmafit {
namespace {

/// The telling cells among those that it is shown. Showing them to another has the same effect on
/// that as showing it all.
class Evidence {
 public:
  explicit Evidence(const Question& question)
      : question_(&question),
        count_(question.formats.size()),
        values_(count_),
        unread_(count_),
        differing_(count_ * count_),
        extremes_(2 * count_) {}

  void consider(std::string_view cell) {
    if (cell == previous_) return;
    previous_ = cell;
    bool is_read = false;
    for (std::size_t f = 0; f < count_; ++f) {
      values_[f] = read_cell(cell, question_->formats[f]).value_or(DD{std::nan(""), 0}).hi;
      is_read = is_read || !std::isnan(values_[f]);
    }
    if (!is_read && !question_->is_empty) return;
    if (first_.size() < 24 && std::ranges::find(first_, cell) == first_.end())
      first_.emplace_back(cell);
    for (std::size_t f = 0; f < count_; ++f) {
      const double value = values_[f];
      if (std::isnan(value)) {
        if (unread_[f].empty()) unread_[f] = cell;
        continue;
      }
      extremes_[2 * f].offer(value, cell);
      extremes_[2 * f + 1].offer(-value, cell);
      for (std::size_t g = 0; g < f; ++g) {
        std::string& known = differing_[f * count_ + g];
        if (known.empty() && std::abs(value - values_[g]) > 0) known = cell;
      }
    }
  }

  [[nodiscard]] bool is_enough() const {
    return question_->is_empty ? !first_.empty() : std::ranges::count(unread_, "") <= 1;
  }

  [[nodiscard]] std::vector<std::string> cells() const {
    std::vector<std::string> all = first_;
    all.insert(all.end(), unread_.begin(), unread_.end());
    all.insert(all.end(), differing_.begin(), differing_.end());
    for (const Least& extreme : extremes_) all.push_back(extreme.cell);
    std::erase(all, "");
    return all;
  }

 private:
  struct Least {
    void offer(double candidate, std::string_view text) {
      if (!cell.empty() && candidate >= value) return;
      value = candidate;
      cell = text;
    }

    double value = 0;
    std::string cell;
  };

  const Question* question_;
  std::size_t count_;
  std::vector<double> values_;
  std::string previous_;
  std::vector<std::string> first_, unread_, differing_;
  std::vector<Least> extremes_;
};

struct Enough : std::exception {};

class EvidenceSink : public Sink {
 public:
  explicit EvidenceSink(const std::vector<Question>& questions)
      : found(questions.begin(), questions.end()), none_(found) {}

  [[nodiscard]] std::size_t products_per_row() const override { return 100; }
  std::unique_ptr<Worker> worker() override { return std::make_unique<Searcher>(*this); }

  std::vector<Evidence> found;

 private:
  class Searcher : public Worker {
   public:
    explicit Searcher(EvidenceSink& sink) : sink_(sink), piece_(sink.none_) {}

    void consume(const Block& block) override {
      for (std::size_t j = 0; j < piece_.size(); ++j) {
        for (const std::string_view cell : std::span(block.keys[j].texts, block.rows)) {
          if (!cell.empty()) piece_[j].consider(cell);
        }
      }
    }

    Commit finish_piece() override {
      return [&found = sink_.found, piece = std::exchange(piece_, sink_.none_)] {
        for (std::size_t j = 0; j < found.size(); ++j) {
          for (const std::string& cell : piece[j].cells()) found[j].consider(cell);
        }
        if (std::ranges::all_of(found, &Evidence::is_enough)) throw Enough();
      };
    }

   private:
    EvidenceSink& sink_;
    std::vector<Evidence> piece_;
  };

  const std::vector<Evidence> none_;
};

}  // namespace

std::vector<std::vector<std::string>> find_evidence(Source& source,
                                                    const std::vector<Question>& questions,
                                                    const Schedule& schedule) {
  if (source.layout().keys != questions.size()) throw std::invalid_argument("a key per question");
  EvidenceSink sink(questions);
  try {
    drive(source, sink, schedule);
  } catch (const Enough&) {  // NOLINT(bugprone-empty-catch): the rest of the file can wait
  }
  std::vector<std::vector<std::string>> cells(questions.size());
  std::ranges::transform(sink.found, cells.begin(), &Evidence::cells);
  return cells;
}

}  // namespace sigmafit
