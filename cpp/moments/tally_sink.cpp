#include "moments/tally_sink.hpp"

#include <bit>
#include <stdexcept>
#include <utility>

#include "base/machine.hpp"
#include "moments/block_sums.hpp"
#include "moments/tally_plan.hpp"

namespace sigmafit {
namespace {

/// Two codes as one whole number, which a float64 holds.
constexpr unsigned code_bits = 26;
constexpr std::uint64_t code_mask = (std::uint64_t{1} << code_bits) - 1;

/// The sums of one target over some rows. A cell's key holds its code in each grouping.
struct Partial {
  struct Table {
    KeyIndex keys;
    CellSums sums;
  };

  Partial(const TallyPlan& plan, const std::shared_ptr<const Basis>& basis) : moments(basis, 1) {
    for (const TablePlan& table : plan.tables) tables.push_back({{}, CellSums(table.products)});
  }

  /// Adds the moments of rows whose tallies are yet to come.
  void make_room_for(Sums added, std::size_t degree) {
    moments += std::move(added);
    move_to(TallyScalings::around(moments, scalings, degree));
  }

  void move_to(const TallyScalings& others) {
    for (Table& table : tables) table.sums.move(scalings, others);
    scalings = others;
  }

  Sums moments;
  TallyScalings scalings;
  std::vector<Table> tables;
};

class TallySink : public TermSink {
 public:
  TallySink(const Layout& layout, const std::vector<TermShape>& terms, std::size_t factors,
            Missing missing)
      : layout_(layout),
        variables_(layout.predictors - factors),
        plan_(terms, variables_, factors),
        basis_(Basis::of(variables_, 1)),
        missing_(missing),
        totals_(fresh()) {}

  [[nodiscard]] std::size_t products_per_row() const override {
    return layout_.targets() * (basis_->target_offset(1) + plan_.products_per_row);
  }
  std::unique_ptr<Worker> worker() override;

  TermSums take(const std::vector<std::shared_ptr<Codes>>& factors,
                std::vector<ColumnType> types) override;

 private:
  class Tallier;

  [[nodiscard]] std::vector<Partial> fresh() const {
    return {layout_.targets(), Partial(plan_, basis_)};
  }
  void commit(Partial& total, Partial& piece) const;
  void decode(std::size_t grouping, std::uint64_t code, std::vector<std::uint32_t>& codes) const;

  const Layout& layout_;
  std::size_t variables_;
  TallyPlan plan_;
  std::shared_ptr<const Basis> basis_;
  Missing missing_;
  std::vector<Partial> totals_;
};

class TallySink::Tallier : public Sink::Worker {
 public:
  explicit Tallier(TallySink& sink)
      : sink_(sink),
        plan_(sink.plan_),
        summer_(sink.basis_),
        pieces_(sink.fresh()),
        codes_(plan_.groupings.size()),
        bounds_(codes_.size()),
        cells_(plan_.tables.size()) {
    for (const Grouping& grouping : plan_.groupings)
      coders_.push_back(grouping.pairs ? std::make_unique<Codes::Coder>(*grouping.pairs) : nullptr);
    shortcuts_.resize(pieces_.size() * plan_.tables.size());
  }

  void consume(const Block& block) override {
    const std::size_t predictors = sink_.layout_.predictors;
    for (const Gaps& gaps : screen_.find_gaps(block, predictors, sink_.missing_)) {
      const Block clean = screen_.close_gaps(block, predictors, gaps);
      if (clean.rows > 0) read_codes(clean);
      for (std::size_t place = 0; place < gaps.targets.size(); ++place) {
        pieces_[gaps.targets[place]].moments.dropped += gaps.missing;
        if (clean.rows == 0) continue;
        columns_.assign(clean.columns.begin(),
                        clean.columns.begin() + std::ptrdiff_t(sink_.variables_));
        columns_.push_back(clean.columns[predictors + place]);
        add({clean.first_row, clean.rows, columns_, clean.weights, clean.upcoming, {}},
            gaps.targets[place]);
      }
    }
  }

  Commit finish_piece() override {
    for (Shortcut& shortcut : shortcuts_) std::ranges::fill(shortcut.cells, 0);
    return [&sink = sink_, pieces = std::exchange(pieces_, sink_.fresh())]() mutable {
      for (std::size_t k = 0; k < pieces.size(); ++k) sink.commit(sink.totals_[k], pieces[k]);
    };
  }

 private:
  /// While a table could have few cells, each one's number plus 1 by its codes.
  struct Shortcut {
    unsigned shift = 0;
    std::vector<std::uint32_t> cells;
  };

  void read_codes(const Block& block) {
    const std::size_t rows = block.rows;
    for (std::size_t g = 0; g < codes_.size(); ++g) {
      const Grouping& grouping = plan_.groupings[g];
      const double* values = block.columns[sink_.variables_ + grouping.factors.back()].hi;
      if (grouping.pairs) {
        double* const pairs = pairs_.reserve(2 * rows);
        const std::uint32_t* const parents = codes_[grouping.parent].data();
        for (std::size_t i = 0; i < rows; ++i)
          pairs[i] = static_cast<std::int32_t>(parents[i]) * double{code_mask + 1} + values[i];
        coders_[g]->code({{pairs, nullptr}}, rows, pairs + rows);
        values = pairs + rows;
      }
      std::uint32_t* const codes = codes_[g].reserve(rows);
      std::uint32_t bits = 0;
      for (std::size_t i = 0; i < rows; ++i)
        bits |= codes[i] = static_cast<std::int32_t>(values[i]);
      if (bits > code_mask) throw TooManyLevels(grouping.factors);
      bounds_[g] = std::max<unsigned>(bounds_[g], std::bit_width(bits));
    }
  }

  const std::uint32_t* find_cells(std::size_t t, std::size_t rows, KeyIndex& keys,
                                  Shortcut& shortcut) {
    constexpr unsigned most_bits = 15;
    const auto& groupings = plan_.tables[t].groupings;
    if (groupings.empty()) return keys.insert(0), nullptr;
    std::uint32_t* const cells = cells_[t].reserve(rows);
    const std::uint32_t* const high = codes_[groupings.front()].data();
    const std::uint32_t* const low = codes_[groupings.back()].data();
    const auto key_at = [&](std::size_t i) { return std::uint64_t{high[i]} << code_bits | low[i]; };
    const unsigned shift = groupings.size() == 2 ? bounds_[groupings.back()] : 0;
    const unsigned bits = shift + bounds_[groupings.front()];
    if (bits > most_bits) {
      std::uint64_t* const words = words_.reserve(rows);
      for (std::size_t i = 0; i < rows; ++i) words[i] = key_at(i);
      keys.insert_words(words, 1, rows, cells);
      return cells;
    }
    if (shortcut.shift != shift || shortcut.cells.size() != 1U << bits)
      shortcut = {shift, std::vector<std::uint32_t>(1U << bits)};
    std::uint32_t* const known = shortcut.cells.data();
    for (std::size_t i = 0; i < rows; ++i) {
      std::uint32_t& cell = known[high[i] << shift | low[i]];
      if (__builtin_expect(cell == 0, 0)) cell = keys.insert(key_at(i)) + 1;
      cells[i] = cell - 1;
    }
    return cells;
  }

  void add(const Block& block, std::size_t target) {
    Partial& piece = pieces_[target];
    summer_.add_clean(block);
    piece.make_room_for(summer_.take(1), plan_.degree);
    shifts_.clear();
    for (const Scaling& scaling : piece.scalings.variables)
      shifts_.push_back({scaling.origin, power_of_two(-scaling.exponent), false});
    for (const auto& members : plan_.alike) {
      targets_.clear();
      for (const auto t : members) {
        auto& [keys, sums] = piece.tables[t];
        const std::uint32_t* const cells =
            find_cells(t, block.rows, keys, shortcuts_[target * plan_.tables.size() + t]);
        sums.resize(keys.size());
        targets_.push_back({cells, sums.data()});
      }
      const Products& products = *plan_.tables[members[0]].products;
      kernel().formula.tally(
          {{block.rows, block.columns.data(), shifts_.data(), products.terms(), products.size()},
           block.weights,
           power_of_two(-piece.scalings.weight_exponent),
           targets_.data(),
           targets_.size()},
          workspace_.reserve(kernel().formula.tally_bytes(products.size())));
    }
  }

  TallySink& sink_;
  const TallyPlan& plan_;
  Screen screen_;
  BlockSummer summer_;
  std::vector<Partial> pieces_;  ///< by target
  std::vector<std::unique_ptr<Codes::Coder>> coders_;
  std::vector<Buffer<std::uint32_t>> codes_;  ///< of the block's rows, by grouping
  std::vector<unsigned> bounds_;              ///< the bits of all such codes so far
  std::vector<Buffer<std::uint32_t>> cells_;
  std::vector<Shortcut> shortcuts_;
  Buffer<double> pairs_;
  Buffer<std::uint64_t> words_;
  Buffer<std::byte> workspace_;
  std::vector<Column> columns_;
  std::vector<Shift> shifts_;
  std::vector<TallyTarget> targets_;
};

std::unique_ptr<Sink::Worker> TallySink::worker() { return std::make_unique<Tallier>(*this); }

void TallySink::commit(Partial& total, Partial& piece) const {
  total.make_room_for(std::move(piece.moments), plan_.degree);
  piece.move_to(total.scalings);
  for (std::size_t t = 0; t < total.tables.size(); ++t) {
    auto& [keys, sums] = total.tables[t];
    const auto& added = piece.tables[t];
    std::vector<std::uint32_t> cells(added.keys.size());
    keys.insert_words(added.keys.words(), 1, cells.size(), cells.data());
    if (plan_.tables[t].groupings.size() == 1 && keys.size() > max_terms)
      throw TooManyLevels(plan_.tables[t].factors);
    if (keys.size() > sums.cells() && keys.size() > max_terms) {
      check_memory(
          "the sums per pair of levels",
          3.0 * sizeof(DD) * static_cast<double>(keys.size() * (3 + sums.products()->size())));
    }
    sums.resize(keys.size());
    for (std::size_t cell = 0; cell < cells.size(); ++cell) {
      sums.prefetch(cells[std::min(cell + 16, cells.size() - 1)]);
      sums.add(cells[cell], added.sums, cell);
    }
  }
}

/// Sets the code of each of a grouping's factors.
void TallySink::decode(std::size_t grouping, std::uint64_t code,
                       std::vector<std::uint32_t>& codes) const {
  for (; plan_.groupings[grouping].pairs; grouping = plan_.groupings[grouping].parent) {
    const std::uint64_t pair = plan_.groupings[grouping].pairs->word_of(code);
    codes[plan_.groupings[grouping].factors.back()] = pair & code_mask;
    code = pair >> code_bits;
  }
  codes[grouping] = static_cast<std::uint32_t>(code);
}

TermSums TallySink::take(const std::vector<std::shared_ptr<Codes>>& factors,
                         std::vector<ColumnType> types) {
  types.erase(types.begin() + std::ptrdiff_t(variables_),
              types.begin() + std::ptrdiff_t(layout_.predictors));
  Moments moments{std::move(types), {}};
  TermSums result;
  std::vector<std::uint32_t> codes(factors.size());
  std::vector<std::vector<std::uint32_t>> places;  // at first, 1 for each code that has rows
  places.reserve(factors.size());
  for (const auto& factor : factors) places.emplace_back(factor->size());
  for (Partial& total : totals_) {
    total.move_to(TallyScalings::around(total.moments, total.scalings, plan_.degree));
    auto& tables = result.targets.emplace_back(TargetTallies{total.scalings, {}}).tables;
    for (std::size_t t = 0; t < total.tables.size(); ++t) {
      const auto& [own, groupings, products] = plan_.tables[t];
      auto& [keys, sums] = total.tables[t];
      Tally& table = tables.emplace_back(Tally{own, {}, std::move(sums)});
      for (std::size_t cell = 0; !own.empty() && cell < keys.size(); ++cell) {
        decode(groupings.front(), keys.word(cell) >> code_bits, codes);
        decode(groupings.back(), keys.word(cell) & code_mask, codes);
        for (const auto f : own) places[f].at(table.levels.emplace_back(codes[f])) = 1;
      }
    }
    moments.cohorts.push_back(
        {{static_cast<std::uint32_t>(moments.cohorts.size())}, std::move(total.moments)});
  }
  for (std::size_t f = 0; f < factors.size(); ++f) {
    std::map<std::string, std::size_t> used;
    for (std::size_t code = 0; code < places[f].size(); ++code) {
      if (places[f][code] != 0) used[factors[f]->label_of(code)] = code;
    }
    auto& labels = result.labels.emplace_back();
    for (const auto& [label, code] : used) {
      places[f][code] = static_cast<std::uint32_t>(labels.size());
      labels.push_back(label);
    }
  }
  for (TargetTallies& target : result.targets) {
    for (Tally& table : target.tables) table.sort(places);
  }
  result.moments = std::make_shared<Moments>(std::move(moments));
  return result;
}

}  // namespace

std::unique_ptr<TermSink> term_sink(const Layout& layout, const std::vector<TermShape>& terms,
                                    std::size_t factors, Missing missing) {
  if (factors > layout.predictors || layout.targets() == 0)
    throw std::invalid_argument("too few columns");
  return std::make_unique<TallySink>(layout, terms, factors, missing);
}

TermSums accumulate_terms(Source& source, const std::vector<TermShape>& terms,
                          const std::vector<std::shared_ptr<Codes>>& factors, Missing missing,
                          const Schedule& schedule) {
  const auto sink = term_sink(source.layout(), terms, factors.size(), missing);
  drive(source, *sink, schedule);
  return sink->take(factors, source.final_layout().types);
}

}  // namespace sigmafit
