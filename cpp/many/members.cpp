#include "many/members.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>

#include "fit/far_values.hpp"
#include "kernels/dispatch.hpp"
#include "kernels/scaling.hpp"

namespace sigmafit {
namespace {

/// Above this many rows, a member repays the fixed costs of a block of its own.
constexpr std::size_t lane_rows = 320;

/// Each pointer plus an offset; null stays null.
template <class Pointer>
Pointer* offset_all(std::span<Pointer const> pointers, std::size_t offset,
                    std::vector<Pointer>& moved) {
  moved.clear();
  for (const Pointer pointer : pointers) moved.push_back(pointer ? pointer + offset : nullptr);
  return moved.data();
}

void merge_record(const Basis& basis, double* record, double* other) {
  std::array<double, 2 * max_terms> workspace;
  kernel().members.merge_records(basis, record, other, workspace.data());
}

}  // namespace

MemberPlan::MemberPlan(const Layout& columns, const Model& fitted)
    : layout(columns),
      basis(Basis::of(columns.predictors, std::max<std::size_t>(fitted.degree, 1))),
      model(fitted) {
  if (targets() == 0) throw std::invalid_argument("many fits need a target");
}

ResultLayout MemberPlan::result_layout() const {
  return ResultLayout(
      {basis.get(), nullptr, model.degree, model.intercept, model.ridge, 1, nullptr});
}

Moments MemberPlan::moments_of(const double* member) const {
  Moments moments{layout.types, {}};
  for (std::uint32_t k = 0; k < targets(); ++k) {
    const SumsRecord<const double> record{member + k * sums_size()};
    const SumsView<const double> view = record.view(*basis);
    Sums sums(basis, 1);
    sums.rows = static_cast<std::uint64_t>(record.rows());
    sums.dropped = static_cast<std::uint64_t>(record.dropped());
    sums.weight_sums = *view.weight_sums;
    std::copy_n(view.scalings, sums.scalings.size(), sums.scalings.begin());
    std::copy_n(view.values, sums.values.size(), sums.values.begin());
    moments.cohorts.push_back({{k}, std::move(sums)});
  }
  return moments;
}

void MemberPlan::merge(double* member, double* other) const {
  for (std::size_t i = 0; i < member_size(); i += sums_size())
    merge_record(*basis, member + i, other + i);
}

void MemberPlan::add(double* member, const Moments& moments) const {
  std::vector<double> spare(sums_size());
  const SumsRecord<double> record{spare.data()};
  const SumsView<double> view = record.view(*basis);
  moments.for_each_target([&](std::size_t target, const Sums& sums, std::size_t place) {
    record.rows() = static_cast<double>(sums.rows);
    record.dropped() = static_cast<double>(sums.dropped);
    *view.weight_sums = sums.weight_sums;
    *std::copy_n(sums.scalings.begin(), basis->predictors, view.scalings) =
        sums.scalings[basis->predictors + place];
    DD* cross = std::copy_n(sums.values.begin(), basis->sum_count, view.values);
    std::copy_n(&sums.values[basis->target_offset(place)], basis->term_count + 1, cross);
    merge_record(*basis, member + target * sums_size(), spare.data());
  });
}

void MemberPlan::write(const Solution& solution, double* results, std::size_t stride) const {
  const ResultLayout at = result_layout();
  solution.moments->for_each_target([&](std::size_t target, const Sums& sums, std::size_t place) {
    double* result = results + target * stride;
    at.describe(result, *basis, sums.view(), place, static_cast<double>(sums.rows),
                static_cast<double>(sums.dropped));
    std::memcpy(result + ResultLayout::outcome, &solution.outcomes[target],
                sizeof(Outcome<double>));
    std::copy_n(&solution.params[target * at.terms], at.terms, result + ResultLayout::params);
    std::copy_n(&solution.errors[target * at.terms], at.terms, result + at.errors);
    std::memcpy(result + at.shifted, &solution.shifted[target * at.terms], at.terms * sizeof(DD));
    std::copy_n(solution.probes.data(), at.terms, result + at.probe);
  });
}

void Stretches::resize(std::size_t count) {
  starts.resize(count);
  lengths.resize(count);
  members.resize(count);
}

void Stretches::add(std::size_t start, std::size_t length, double* member) {
  starts.push_back(static_cast<std::uint32_t>(start));
  lengths.push_back(static_cast<std::uint32_t>(length));
  members.push_back(member);
}

MemberWorker::MemberWorker(const MemberPlan& plan)
    : plan_(plan), moments_(plan.layout, plan.basis, Missing::drop), types_(plan.layout.types) {}

MemberModel MemberWorker::model_for(std::size_t target) {
  const std::size_t predictors = plan_.layout.predictors;
  types_[predictors] = plan_.layout.types[predictors + target];
  const Model& model = plan_.model;
  return {plan_.basis.get(),
          types_.data(),
          model.degree,
          model.intercept,
          model.ridge,
          static_cast<double>(plan_.min_rows),
          plan_.is_wide() ? pulse : nullptr};
}

MemberRows MemberWorker::rows_of(const Block& block, const Stretches& stretches,
                                 std::size_t target) const {
  return {block.columns.data(),
          block.columns[plan_.layout.predictors + target],
          block.weights,
          stretches.starts.data(),
          stretches.lengths.data(),
          stretches.starts.size()};
}

void* MemberWorker::workspace(std::size_t rows, std::size_t steps) {
  return workspace_.reserve(plan_.is_wide()
                                ? kernel().members.wide_member_bytes(model_for(0))
                                : kernel().members.member_bytes(model_for(0), rows, steps));
}

void MemberWorker::add_long(const Block& block, std::size_t start, std::size_t length) {
  const std::size_t most = block_rows_for(plan_.layout);
  for (std::size_t first = start; first < start + length; first += most) {
    pulse();
    columns_.clear();
    for (const auto [hi, lo] : block.columns)
      columns_.push_back({hi + first, lo ? lo + first : nullptr});
    const double* weights = block.weights ? block.weights + first : nullptr;
    moments_.add({0, std::min(most, start + length - first), columns_, weights, {}, {}});
  }
}

void MemberWorker::sum(const Block& block, const Stretches& stretches) {
  const std::size_t longest = plan_.is_wide() ? 0 : lane_rows;
  // A vector of members takes as long as its longest does, so they are sorted by their lengths.
  constexpr std::size_t grain = 4;
  std::array<std::uint32_t, lane_rows / grain + 2> next{};
  for (const std::uint32_t length : stretches.lengths) {
    if (length > 0 && length <= longest) ++next[length / grain + 1];
  }
  std::partial_sum(next.begin(), next.end(), next.begin());
  short_.resize(next.back());
  for (std::size_t m = 0; m < stretches.members.size(); ++m) {
    const std::uint32_t length = stretches.lengths[m];
    if (length > longest) {
      add_long(block, stretches.starts[m], length);
      plan_.add(stretches.members[m], moments_.take());
    } else if (length > 0) {
      const std::size_t place = next[length / grain]++;
      short_.starts[place] = stretches.starts[m];
      short_.lengths[place] = length;
      short_.members[place] = stretches.members[m];
    }
  }
  for (std::size_t k = 0; k < plan_.targets() && !short_.members.empty(); ++k) {
    kernel().members.sum_members(
        *plan_.basis, rows_of(block, short_, k),
        offset_all<double*>(short_.members, k * plan_.sums_size(), records_),
        workspace(lane_rows, 0));
  }
}

void MemberWorker::merge(std::span<double* const> members, std::span<double* const> others) {
  for (std::size_t m = 0; plan_.is_wide() && m < members.size(); ++m)
    plan_.merge(members[m], others[m]);
  for (std::size_t k = 0; !plan_.is_wide() && k < plan_.targets(); ++k) {
    kernel().members.merge_members(
        *plan_.basis, offset_all(members, k * plan_.sums_size(), records_),
        offset_all(others, k * plan_.sums_size(), results_), members.size(), workspace(0, 0));
  }
}

void MemberWorker::solve(std::span<double* const> members, std::span<double* const> results) {
  void* const room = workspace(0, 0);
  for (std::size_t k = 0; k < plan_.targets(); ++k) {
    offset_all(members, k * plan_.sums_size(), records_);
    offset_all(results, k * plan_.result_layout().size, results_);
    if (plan_.is_wide()) {
      for (std::size_t m = 0; m < members.size(); ++m)
        kernel().members.solve_member(model_for(k), records_[m], results_[m], room);
    } else {
      kernel().members.solve_members(model_for(k), records_.data(), results_.data(), members.size(),
                                     room);
    }
  }
}

/// A solve takes longer than summing a run's rows, so each window sums its own two ends.
void MemberWorker::roll_wide(const Block& block, const Stretches& entering,
                             const Stretches& leaving, WindowRows windows, double* results) {
  std::vector<double> window(plan_.member_size());
  const Basis& basis = *plan_.basis;
  const std::size_t stride = plan_.targets() * plan_.result_layout().size;
  for (std::size_t r = 0; r < entering.members.size(); ++r) {
    for (std::size_t i = 0, row = entering.starts[r]; i < entering.lengths[r]; ++i, ++row) {
      const std::size_t skip = windows.skips[row];
      add_long(block, leaving.starts[r] + skip, leaving.lengths[r] - skip);
      add_long(block, entering.starts[r], i + 1);
      std::copy_n(entering.members[r], window.size(), window.begin());
      plan_.add(window.data(), moments_.take());
      for (std::size_t k = 0; windows.factors && k < window.size(); k += plan_.sums_size()) {
        scale_weights(SumsRecord<double>{&window[k]}.view(basis), basis.target_offset(1),
                      widened(windows.factors[row]));
      }
      solve(std::array{window.data()}, std::array{results + windows.places[row] * stride});
    }
  }
}

void MemberWorker::roll(const Block& block, const Stretches& entering, const Stretches& leaving,
                        WindowRows windows, double* results) {
  if (plan_.is_wide()) return roll_wide(block, entering, leaving, windows, results);
  const std::size_t steps =
      std::max(std::ranges::max(entering.lengths), std::ranges::max(leaving.lengths));
  void* const room = workspace(0, steps);
  const std::size_t size = plan_.result_layout().size;
  for (std::size_t k = 0; k < plan_.targets(); ++k) {
    const RollJob job{offset_all<double*>(entering.members, k * plan_.sums_size(), records_),
                      rows_of(block, entering, k),
                      rows_of(block, leaving, k),
                      windows,
                      steps,
                      results + k * size,
                      plan_.targets() * size};
    MemberModel model = model_for(k);
    model.needs_errors = windows.factors == nullptr;
    kernel().members.roll(model, job, room);
  }
}

void MemberWorker::mend_overflows(const Block& block, std::size_t target, Column observed,
                                  double* output) const {
  const std::size_t terms = plan_.result_layout().terms;
  for (std::size_t row = 0; row < block.rows; ++row) {
    if (std::isfinite(output[row]) || !models_[row]) continue;
    const auto& outcome =
        *reinterpret_cast<const Outcome<double>*>(models_[row] + ResultLayout::outcome);
    if (!(outcome.rank > 0) || outcome.out_of_range != 0) continue;
    const std::vector<ColumnType>& types = plan_.layout.types;
    output[row] = far_value({*plan_.basis,
                             {models_[row] + ResultLayout::params, terms},
                             types.data(),
                             types[plan_.layout.predictors + target]},
                            block, row, observed);
  }
}

std::size_t MemberWorker::predict(const Block& block, std::span<const double* const> results,
                                  double* output, std::size_t stride) {
  void* const room = workspace(0, 0);
  std::size_t inestimable = 0;
  for (std::size_t k = 0; k < plan_.targets(); ++k) {
    offset_all(results, k * plan_.result_layout().size, models_);
    const std::size_t target = plan_.layout.predictors + k;
    const Column observed = target < block.columns.size() ? block.columns[target] : Column{};
    inestimable = std::max(inestimable, kernel().members.predict_members(
                                            model_for(k), block.columns.data(), observed,
                                            models_.data(), block.rows, output + k * stride, room));
    mend_overflows(block, k, observed, output + k * stride);
  }
  return inestimable;
}

std::uint64_t predict_by_member(const MemberPlan& plan, const MemberFinder& find, Source& source,
                                const Destination& destination, const Schedule& schedule) {
  const Layout& layout = source.layout();
  if (layout.predictors != plan.layout.predictors ||
      (layout.targets() != 0 && layout.targets() != plan.targets())) {
    throw std::invalid_argument("the columns are not those of the fits");
  }
  check_quantities(plan.layout.types, layout.types);
  struct State {
    MemberWorker worker;
    Screen screen;
    std::vector<const double*> found;
  };
  std::atomic<std::uint64_t> inestimable = 0;
  const auto make_compute = [&] {
    auto state = std::make_shared<State>(State{MemberWorker(plan), {}, {}});
    return [state, &find, &inestimable](const Block& block, double* output, std::size_t stride) {
      state->screen.unusable_rows(block, Missing::drop);
      state->found.assign(block.rows, nullptr);
      find(block, state->found.data());
      inestimable += state->worker.predict(block, state->found, output, stride);
    };
  };
  RowSink sink(plan.targets(), 4 * plan.targets() * plan.result_layout().size, make_compute,
               destination);
  drive(source, sink, schedule);
  check_quantities(plan.layout.types, source.final_layout().types);
  return inestimable;
}

}  // namespace sigmafit
