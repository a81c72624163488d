#include "stages/expressions.hpp"

#include <cmath>
#include <stdexcept>
#include <utility>

namespace sigmafit {

/// Some of a block's rows.
class RowPicker {
 public:
  Block pick(const Block& block, std::span<const std::uint32_t> rows) {
    numbers_.resize(2 * (block.columns.size() + block.keys.size()) + 1);
    texts_.resize(block.keys.size());
    entries_.resize(block.keys.size());
    const auto picked = [&]<class T>(const T* from, Buffer<T>& storage) -> const T* {
      T* const to = from ? storage.reserve(rows.size() + 1) : nullptr;
      for (std::size_t i = 0; from && i < rows.size(); ++i) to[i] = from[rows[i]];
      return to;
    };
    auto next = numbers_.begin();
    const auto column_of = [&](Column column) {
      return Column{picked(column.hi, *next++), picked(column.lo, *next++)};
    };
    columns_.resize(block.columns.size());
    std::ranges::transform(block.columns, columns_.begin(), column_of);
    keys_.clear();
    for (const KeyColumn& key : block.keys) {
      const std::size_t j = keys_.size();
      keys_.push_back({column_of(key.is_text() ? Column{} : key.numbers),
                       picked(key.texts, texts_[j]), picked(key.entries, entries_[j]),
                       key.dictionary});
    }
    return {block.first_row, rows.size(), columns_, picked(block.weights, *next),
            block.upcoming,  keys_};
  }

 private:
  std::vector<Buffer<double>> numbers_;
  std::vector<Buffer<std::string_view>> texts_;
  std::vector<Buffer<std::int32_t>> entries_;
  std::vector<Column> columns_;
  std::vector<KeyColumn> keys_;
};

class Expressions::Deriver : public Stage::Worker {
 public:
  explicit Deriver(Expressions& stage)
      : stage_(stage),
        plan_(stage.derivation_),
        judge_(plan_.program,
               plan_.condition ? std::vector{*plan_.condition} : std::vector<std::size_t>{},
               stage.input_),
        deriver_(plan_.program, plan_.outputs, stage.input_),
        computes_(std::ranges::any_of(plan_.program,
                                      [](const Instruction& step) {
                                        return std::holds_alternative<instruction::Arithmetic>(
                                            step);
                                      })),
        outputs_(plan_.outputs.size()),
        copies_(plan_.outputs.size() + 1) {}

  void apply(Block& block) override {
    input_ = block;
    stage_.seen_ += block.rows;
    kept_ = {};
    undecided_.clear();
    if (stage_.is_filter()) filter(block);
    if (block.rows == 0 && !(kept_.data() && plan_.keeps_rows)) return;
    if (plan_.deviation) weigh(block, *plan_.deviation);
    deriver_.run(block);
    std::ranges::transform(plan_.outputs, outputs_.begin(),
                           [&](auto number) { return deriver_.result(number); });
    if (computes_) excuse_unused_rows(block);
    for (std::size_t j = 0; !undecided_.empty() && j < outputs_.size(); ++j) {
      double* const copy = copies_[j].reserve(block.rows);
      std::copy_n(outputs_[j].hi, block.rows, copy);
      for (const auto row : undecided_) copy[row] = std::nan("");
      outputs_[j].hi = copy;
    }
    if (plan_.keeps_rows && stage_.is_filter()) spread_out(block);
    block.columns = outputs_;
    block.keys = block.keys.subspan(plan_.own_keys);
  }

  /// Blames a value of the input if one is to blame.
  void trace_back(BadValue& bad) const override {
    if (kept_.data() && !plan_.keeps_rows)
      bad.row = input_.first_row + kept_[bad.row - input_.first_row];
    if (bad.column < outputs_.size()) return blame(bad);
    const std::size_t past = bad.column - outputs_.size();
    const bool is_weight = past == 0 && input_.weights;
    const std::size_t added = !input_.weights && stage_.adds_weights() ? 1 : 0;
    bad.column = input_.columns.size() + past + (is_weight ? 0 : plan_.own_keys - added);
  }

 private:
  void filter(Block& block) {
    const std::size_t rows = block.rows;
    if (plan_.mask && block.first_row + rows > plan_.mask->size()) {
      block.rows = 0;  // `rows_seen` gives it away
      return;
    }
    const std::int8_t* const mask = plan_.mask ? plan_.mask->data() + block.first_row : nullptr;
    judge_.run(block);
    const double* const truths = plan_.condition ? judge_.result(*plan_.condition).hi : nullptr;
    std::uint32_t* const kept = kept_storage_.reserve(rows + 1);
    std::size_t count = 0;
    for (std::uint32_t row = 0; row < rows; ++row) {
      const double truth =
          truths ? truths[row] : (mask && mask[row] >= 0 ? mask[row] : std::nan(""));
      if (std::isinf(truth)) {
        BadValue bad(BadValue::Problem::infinite, block.first_row + row, outputs_.size(), truth);
        blame(bad);
        throw bad;
      }
      if (std::isnan(truth)) undecided_.push_back(static_cast<std::uint32_t>(count));
      kept[count] = row;
      count += truth != 0 ? 1 : 0;
    }
    stage_.rejected_ += rows - count;
    kept_ = {kept, count};
    if (count < rows) block = picker_.pick(block, kept_);
  }

  void weigh(Block& block, double common) {
    double* const weights = weights_.reserve(block.rows);
    const double* const deviations = std::exchange(block.weights, weights);
    if (!deviations) return void(std::fill_n(weights, block.rows, 1 / (common * common)));
    for (std::size_t i = 0; i < block.rows; ++i) weights[i] = 1 / (deviations[i] * deviations[i]);
    for (std::size_t i = 0; i < block.rows; ++i) {
      if (deviations[i] < 1e-150 || deviations[i] > 1e150) {
        throw BadValue(BadValue::Problem::not_a_deviation,
                       block.first_row + (kept_.data() ? kept_[i] : i), block.columns.size(),
                       deviations[i]);
      }
    }
  }

  /// An undefined value does no harm in a row that would be left out anyway.
  void excuse_unused_rows(const Block& block) {
    std::uint32_t* const suspects = suspects_.reserve(block.rows);
    const auto count = kernel().sums.find_suspects(outputs_.data(), outputs_.size(), nullptr,
                                                   block.rows, suspects);
    const auto predictors = std::span(outputs_).first(plan_.predictors);
    const auto targets = std::span(outputs_).subspan(plan_.predictors);
    for (const auto row : std::span(suspects, count)) {
      const auto lacks = [&](Column column) { return std::isnan(column.hi[row]); };
      const auto is_infinite = [&](Column column) { return std::isinf(column.hi[row]); };
      const bool is_unused = (block.weights && !(block.weights[row] > 0)) ||
                             std::ranges::any_of(predictors, lacks) ||
                             (!targets.empty() && std::ranges::all_of(targets, lacks));
      if (is_unused && std::ranges::any_of(outputs_, is_infinite) &&
          std::ranges::none_of(block.columns, is_infinite))
        undecided_.push_back(row);
    }
  }

  void spread_out(Block& block) {
    spread_.resize(2 * outputs_.size() + 1);
    auto next = spread_.begin();
    const auto spread = [&](const double* from, double otherwise) {
      double* const to = next++->reserve(input_.rows);
      std::fill_n(to, input_.rows, otherwise);
      for (std::size_t i = 0; i < kept_.size(); ++i) to[kept_[i]] = from ? from[i] : 1;
      return to;
    };
    for (Column& column : outputs_)
      column = {spread(column.hi, std::nan("")), column.lo ? spread(column.lo, 0) : nullptr};
    const double* const weights = spread(block.weights, 0);
    block = input_;
    block.weights = weights;
  }

  [[nodiscard]] double input_at(std::size_t column, std::size_t row) const {
    if (column < input_.columns.size()) return input_.columns[column].hi[row];
    const KeyColumn& key = input_.keys[column - input_.columns.size() - (input_.weights ? 1 : 0)];
    return key.is_text() ? (key.text_at(row).data() ? 0 : std::nan("")) : key.numbers.hi[row];
  }

  void blame(BadValue& bad) const {
    const bool is_missing = bad.problem == BadValue::Problem::missing;
    std::vector<std::size_t> sources;
    if (bad.column < outputs_.size()) sources = deriver_.sources_of(plan_.outputs[bad.column]);
    if (plan_.condition && (is_missing || bad.column == outputs_.size())) {
      std::ranges::copy(judge_.sources_of(*plan_.condition), std::back_inserter(sources));
    }
    for (const auto column : sources) {
      bad.value = input_at(column, bad.row - input_.first_row);
      if (is_missing ? !std::isnan(bad.value) : !std::isinf(bad.value)) continue;
      bad.column = column;
      return;
    }
    if (bad.problem == BadValue::Problem::infinite) bad.problem = BadValue::Problem::undefined;
    bad.expression = bad.column;
    bad.column = sources.empty() ? 0 : sources.front();
  }

  Expressions& stage_;
  const Derivation& plan_;
  Interpreter judge_, deriver_;
  bool computes_;
  RowPicker picker_;
  Block input_;
  Buffer<std::uint32_t> kept_storage_, suspects_;
  std::span<const std::uint32_t> kept_;   ///< each output row's place in the input
  std::vector<std::uint32_t> undecided_;  ///< among those
  std::vector<Column> outputs_;
  std::vector<Buffer<double>> copies_, spread_;
  Buffer<double> weights_;
};

Layout Expressions::layout_after(Layout input) const {
  if (derivation_.own_keys > input.keys || derivation_.predictors > derivation_.outputs.size()) {
    throw std::invalid_argument("the columns are not those of the program");
  }
  // A derived column carries the roundoff of what went into it, and of its own rounding.
  std::vector<ColumnType> types;
  for (const Instruction& step : derivation_.program) {
    ColumnType type{Quantity::number, 0};
    if (const auto* load = std::get_if<instruction::Input>(&step))
      type = input.types.at(load->column);
    if (const auto* spline = std::get_if<instruction::Spline>(&step))
      type.roundoff = std::max(types.at(spline->x).roundoff, 0x1p-53);
    if (const auto* it = std::get_if<instruction::Arithmetic>(&step);
        it && (it->operation < Operation::less || it->operation > Operation::negation)) {
      type.roundoff = std::max(
          {types.at(it->a).roundoff, types.at(it->b).roundoff, it->is_exact ? 0 : 0x1p-53});
    }
    types.push_back(type);
  }
  Layout output{{},
                derivation_.predictors,
                input.weighted || adds_weights(),
                input.keys - derivation_.own_keys};
  for (const auto number : derivation_.outputs) output.types.push_back(types.at(number));
  return output;
}

std::unique_ptr<Stage::Worker> Expressions::worker() { return std::make_unique<Deriver>(*this); }

}  // namespace sigmafit
