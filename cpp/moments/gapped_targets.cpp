#include "moments/gapped_targets.hpp"

#include <algorithm>
#include <optional>

#include "base/machine.hpp"
#include "moments/block_sums.hpp"
#include "pass/screen.hpp"

namespace sigmafit {
namespace {

/// Sets of targets that threads start from. Their number must not depend on that of the threads.
constexpr std::size_t most_tasks = 8;

class Halving {
 public:
  Halving(const HeldRows& rows, const Layout& layout, const std::shared_ptr<const Basis>& basis,
          Precision precision)
      : rows_(rows), layout_(layout), basis_(basis), summer_(basis, precision) {}

  /// Writes the sums of each of `gaps`. `sums` are those of their targets so far, and `pending` the
  /// rows that are not in them.
  void sum(std::span<const Gaps> gaps, Sums sums, const std::vector<std::uint32_t>& pending,
           std::optional<Sums>* results) {
    std::vector<std::uint32_t> columns = indices(layout_.predictors);
    lacking_.assign(rows_.rows(), 0);
    for (const Gaps& one : gaps) {
      for (const auto row : one.rows) ++lacking_[row];
      for (const auto target : one.targets) columns.push_back(layout_.predictors + target);
    }
    std::vector<std::uint32_t> shared;
    std::vector<std::uint32_t> rest;
    for (const auto row : pending) {
      if (lacking_[row] < gaps.size()) (lacking_[row] == 0 ? shared : rest).push_back(row);
    }
    const std::size_t step = block_rows_for(layout_);
    for (std::size_t first = 0; first < shared.size(); first += step) {
      pulse();
      const auto part = std::span(shared).subspan(first, std::min(step, shared.size() - first));
      summer_.add_clean(reader_.read(rows_, part, columns));
    }
    if (!shared.empty()) sums += summer_.take(sums.targets());
    if (gaps.size() == 1) {
      sums.dropped = gaps[0].missing;
      *results = std::move(sums);
      return;
    }

    const std::size_t half = gaps.size() / 2;
    const std::vector<std::uint32_t> places = indices(sums.targets());
    const std::size_t split = targets_of(gaps.first(half));
    const auto part_of = [&](std::span<const std::uint32_t> chosen) {
      return sums.select(basis_, indices(layout_.predictors), chosen);
    };
    sum(gaps.first(half), part_of(std::span(places).first(split)), rest, results);
    sum(gaps.subspan(half), part_of(std::span(places).subspan(split)), rest, results + half);
  }

  static std::size_t targets_of(std::span<const Gaps> gaps) {
    std::size_t count = 0;
    for (const Gaps& one : gaps) count += one.targets.size();
    return count;
  }

 private:
  const HeldRows& rows_;
  const Layout& layout_;
  const std::shared_ptr<const Basis>& basis_;
  BlockSummer summer_;
  HeldRowReader reader_;
  std::vector<std::uint32_t> lacking_;  ///< per row, the sets of targets that lack it
};

}  // namespace

Moments sum_gapped(const HeldRows& rows, const Layout& layout,
                   const std::shared_ptr<const Basis>& basis, Precision precision,
                   std::size_t threads) {
  const std::vector<std::uint32_t> all = indices(rows.rows());
  std::vector<Gaps> gaps =
      Screen().find_gaps(HeldRowReader().read(rows, all, indices(layout.types.size())),
                         layout.predictors, Missing::drop);
  check_memory("the sums of targets that each lack other rows",
               static_cast<double>(gaps.size() * basis->sum_count * sizeof(DD)));

  std::vector<std::optional<Sums>> sums(gaps.size());
  const std::size_t tasks = std::clamp<std::size_t>(gaps.size() / 16, 1, most_tasks);
  const auto make_task = [&] {
    return [&, halving = std::make_shared<Halving>(rows, layout, basis, precision)](std::size_t i) {
      const std::size_t first = gaps.size() * i / tasks;
      const auto own = std::span(gaps).subspan(first, gaps.size() * (i + 1) / tasks - first);
      halving->sum(own, Sums(basis, Halving::targets_of(own)), all, &sums[first]);
    };
  };
  run_tasks(tasks, make_task, {threads, {}});

  Moments moments{layout.types, {}};
  for (std::size_t c = 0; c < gaps.size(); ++c) {
    if (auto& own = sums[c])
      moments.cohorts.push_back({std::move(gaps[c].targets), std::move(*own)});
  }
  return moments;
}

}  // namespace sigmafit
