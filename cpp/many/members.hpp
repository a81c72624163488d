// Many fits of the same model. Each member has a record of sums, and one of results, per target.
#pragma once

#include <atomic>
#include <mutex>
#include <span>
#include <vector>

#include "fit/solution.hpp"
#include "kernels/members/records.hpp"
#include "moments/moments_sink.hpp"
#include "pass/row_sink.hpp"

namespace sigmafit {

/// The model and the columns that many fits share.
struct MemberPlan {
  Layout layout;
  std::shared_ptr<const Basis> basis;
  Model model;
  std::size_t min_rows = 1;

  MemberPlan(const Layout& columns, const Model& fitted);

  [[nodiscard]] std::size_t targets() const { return layout.targets(); }
  /// Whether members are too large to share a vector, and are worked on one by one.
  [[nodiscard]] bool is_wide() const { return basis->term_count > 64; }

  /// Doubles for one target, and for a whole member.
  [[nodiscard]] std::size_t sums_size() const { return SumsRecord<double>::size(*basis); }
  [[nodiscard]] std::size_t member_size() const { return targets() * sums_size(); }
  [[nodiscard]] ResultLayout result_layout() const;

  [[nodiscard]] Moments moments_of(const double* member) const;
  /// Adds `other`, which is left in an unspecified state.
  void merge(double* member, double* other) const;
  void add(double* member, const Moments& moments) const;
  /// Writes each target's result, `stride` apart. The solution must hold its errors.
  void write(const Solution& solution, double* results, std::size_t stride) const;
};

/// What the warnings need, counted while the results are still in the cache.
class MemberCounts {
 public:
  /// Members with fewer than `least_rows` are expected to have no result.
  MemberCounts(const MemberPlan& plan, std::size_t least_rows)
      : used(plan.targets()), dropped(plan.targets()), plan_(plan), least_rows_(least_rows) {}

  /// Counts the members whose results start at result_of(0) to result_of(count - 1).
  template <class ResultOf>
  void add(std::size_t count, ResultOf result_of) {
    const ResultLayout at = plan_.result_layout();
    const Model& model = plan_.model;
    // With ridge, one row is enough to give every term a coefficient.
    const double full_rank =
        model.ridge > 0 ? 1 : static_cast<double>(at.terms - (model.intercept ? 0 : 1));
    counted += count;
    const std::scoped_lock lock(mutex_);
    for (std::size_t m = 0; m < count; ++m) {
      bool lacks_rank = false;
      for (std::size_t k = 0; k < used.size(); ++k) {
        const double* result = result_of(m) + k * at.size;
        const auto& outcome =
            *reinterpret_cast<const Outcome<double>*>(result + ResultLayout::outcome);
        used[k] += result[ResultLayout::rows];
        dropped[k] += result[ResultLayout::dropped];
        lacks_rank = lacks_rank || (outcome.rank < full_rank &&
                                    result[ResultLayout::rows] >= static_cast<double>(least_rows_));
        out_of_range = out_of_range || outcome.out_of_range != 0;
      }
      degenerate += lacks_rank ? 1 : 0;
    }
  }

  std::vector<double> used, dropped;  ///< rows, per target
  std::atomic<std::size_t> counted = 0;
  std::size_t degenerate = 0;
  bool out_of_range = false;

 private:
  const MemberPlan& plan_;
  std::size_t least_rows_;
  std::mutex mutex_;
};

/// Stretches of a block's rows, and the members that they belong to.
struct Stretches {
  std::vector<std::uint32_t> starts, lengths;
  std::vector<double*> members;

  void resize(std::size_t count);
  void clear() { resize(0); }
  void add(std::size_t start, std::size_t length, double* member);
};

/// One thread's means of working on members. Blocks must have been screened for bad values.
class MemberWorker {
 public:
  explicit MemberWorker(const MemberPlan& plan);

  /// Short stretches are summed a member per lane, and long ones like any other block.
  void sum(const Block& block, const Stretches& stretches);
  /// Adds each of the others to its member, and leaves it in an unspecified state.
  void merge(std::span<double* const> members, std::span<double* const> others);
  /// Each member's results are a record per target.
  void solve(std::span<double* const> members, std::span<double* const> results);
  /// Fits runs of windows, whose cores are the members of `entering`; see RollJob.
  void roll(const Block& block, const Stretches& entering, const Stretches& leaving,
            WindowRows windows, double* results);
  /// Writes target k of each row, under its own member's results, to `output + k * stride`.
  /// If the block has the targets too, that is the residual. Returns the most rows for any target
  /// at which the mean cannot be estimated.
  std::size_t predict(const Block& block, std::span<const double* const> results, double* output,
                      std::size_t stride);

 private:
  MemberModel model_for(std::size_t target);
  MemberRows rows_of(const Block& block, const Stretches& stretches, std::size_t target) const;
  void* workspace(std::size_t rows, std::size_t steps);
  void add_long(const Block& block, std::size_t start, std::size_t length);
  void mend_overflows(const Block& block, std::size_t target, Column observed,
                      double* output) const;
  void roll_wide(const Block& block, const Stretches& entering, const Stretches& leaving,
                 WindowRows windows, double* results);

  const MemberPlan& plan_;
  BlockMoments moments_;
  std::vector<ColumnType> types_;
  std::vector<Column> columns_;
  Stretches short_;
  std::vector<double*> records_, results_;
  std::vector<const double*> models_;
  Buffer<std::byte> workspace_;
};

/// Points found[i], which starts null, at the results of the member that row i belongs to.
using MemberFinder = std::function<void(const Block& block, const double** found)>;

/// Fitted values or residuals of each row under its own member's results. Returns the number of
/// rows at which the mean cannot be estimated.
std::uint64_t predict_by_member(const MemberPlan& plan, const MemberFinder& find, Source& source,
                                const Destination& destination, const Schedule& schedule);

}  // namespace sigmafit
