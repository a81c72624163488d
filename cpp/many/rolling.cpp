// Windows are fitted in runs, a run per lane. All windows of a run share a core: some whole runs'
// rows before it, and a part of one more. Only the rows at the two ends are added one at a time,
// so the cost does not depend on the window.
#include "many/rolling.hpp"

#include <algorithm>

#include "base/machine.hpp"

namespace sigmafit {
namespace {

constexpr std::size_t longest_run = 128;
constexpr std::size_t runs_per_task = 8;

class Rolling {
 public:
  Rolling(const MemberPlan& plan, const Segment& rows, std::size_t window)
      : plan_(plan),
        rows_(rows),
        window_(window >= rows.rows ? rows.rows + 2 * longest_run : window),
        steps_(std::min(window_, longest_run)),
        runs_((rows.rows + steps_ - 1) / steps_),
        whole_runs_(window_ / steps_ - 1),
        run_size_(whole_runs_ > 0 ? runs_ * plan.member_size() : 0) {
    check_memory("the sums of the windows", 2.0 * sizeof(double) * static_cast<double>(run_size_));
    run_sums_.resize(run_size_);
    cores_.resize(run_size_);
  }

  void fit(Missing missing, double* results, MemberCounts& counts, const Schedule& schedule) {
    for_each_task(schedule, [&](Workspace& workspace, std::size_t first, std::size_t end) {
      const Block& block = enter(workspace, first, end, run_sums_);
      workspace.screen.unusable_rows(block, missing);
      if (whole_runs_ > 0) workspace.worker.sum(block, workspace.runs);
    });
    if (whole_runs_ > 0) {
      const Pacer pacer(schedule.heartbeat);
      slide_over_runs();
    }
    for_each_task(schedule, [&](Workspace& workspace, std::size_t first, std::size_t end) {
      roll(workspace, first, end, results);
      const std::size_t stride = plan_.targets() * plan_.result_layout().size;
      counts.add(std::min(end * steps_, rows_.rows) - first * steps_,
                 [&](std::size_t i) { return results + (first * steps_ + i) * stride; });
    });
  }

 private:
  struct Workspace {
    explicit Workspace(const MemberPlan& plan) : worker(plan) {}

    MemberWorker worker;
    Screen screen;
    SegmentReader entering, leaving;
    Stretches runs, left, parts;
    std::vector<double> cores;
  };

  template <class Task>
  void for_each_task(const Schedule& schedule, Task task) {
    const std::size_t per_task = plan_.is_wide() ? 1 : runs_per_task * (longest_run / steps_);
    const auto make_task = [&] {
      return [&, workspace = std::make_shared<Workspace>(plan_)](std::size_t number) {
        task(*workspace, number * per_task, std::min((number + 1) * per_task, runs_));
      };
    };
    run_tasks((runs_ + per_task - 1) / per_task, make_task, schedule);
  }

  /// Reads the rows of some runs. Their members are in `sums`, which may be empty or hold just
  /// these.
  const Block& enter(Workspace& workspace, std::size_t first, std::size_t end,
                     std::vector<double>& sums) const {
    const std::size_t count = std::min(end * steps_, rows_.rows) - first * steps_;
    const std::size_t base = &sums == &workspace.cores ? 0 : first;
    workspace.runs.clear();
    for (std::size_t r = 0; r < end - first; ++r) {
      double* member = sums.empty() ? nullptr : &sums[(base + r) * plan_.member_size()];
      workspace.runs.add(r * steps_, std::min(steps_, count - r * steps_), member);
    }
    return workspace.entering.read(rows_, plan_.layout.weighted, first * steps_, count);
  }

  /// Gives each run the sum of the whole runs in its core: a suffix of one group of that many
  /// runs plus a prefix of the next.
  void slide_over_runs() {
    const std::size_t size = plan_.member_size();
    std::vector<double> running(size);
    std::vector<double> spare(size);
    const auto add = [&](double* to, const double* from) {
      if (plan_.is_wide()) pulse();
      std::copy_n(from, size, spare.begin());
      plan_.merge(to, spare.data());
    };
    for (std::size_t r = 0; r + 1 < runs_; ++r) {
      if (r % whole_runs_ == 0) std::ranges::fill(running, 0);
      add(running.data(), &run_sums_[r * size]);
      std::ranges::copy(running, &cores_[(r + 1) * size]);
    }
    for (std::size_t r = runs_ / whole_runs_ * whole_runs_; r-- > 0;) {
      if ((r + 1) % whole_runs_ == 0) std::ranges::fill(running, 0);
      if (r % whole_runs_ == 0) continue;
      add(running.data(), &run_sums_[r * size]);
      if (r + whole_runs_ < runs_) add(&cores_[(r + whole_runs_) * size], running.data());
    }
  }

  void roll(Workspace& workspace, std::size_t first, std::size_t end, double* results) const {
    const std::size_t size = plan_.member_size();
    workspace.cores.assign((end - first) * size, 0);
    if (whole_runs_ > 0)
      std::copy_n(&cores_[first * size], workspace.cores.size(), workspace.cores.begin());
    const Block& entering = enter(workspace, first, end, workspace.cores);

    const auto rows_back = [&](std::size_t run, std::size_t back) {
      return std::max(run * steps_, back) - back;
    };
    const std::size_t begin = rows_back(first, window_ - 1);
    workspace.left.clear();
    workspace.parts.clear();
    for (std::size_t r = first; r < end; ++r) {
      const std::size_t oldest = rows_back(r, window_ - 1);
      const std::size_t core = rows_back(r, window_ - steps_);
      workspace.left.add(oldest - begin, core - oldest, nullptr);
      workspace.parts.add(core - begin, rows_back(r, whole_runs_ * steps_) - core,
                          workspace.runs.members[r - first]);
    }
    const std::size_t count = rows_back(end - 1, whole_runs_ * steps_) - begin;
    const Block& leaving = workspace.leaving.read(rows_, plan_.layout.weighted, begin,
                                                  std::max<std::size_t>(count, 1));
    workspace.worker.sum(leaving, workspace.parts);
    const std::size_t stride = plan_.targets() * plan_.result_layout().size;
    workspace.worker.roll(entering, workspace.runs, leaving, workspace.left, steps_,
                          results + first * steps_ * stride);
  }

  const MemberPlan& plan_;
  const Segment& rows_;
  std::size_t window_, steps_, runs_, whole_runs_, run_size_;
  std::vector<double> run_sums_, cores_;
};

}  // namespace

void fit_rolling(const MemberPlan& plan, const Segment& rows, std::size_t window, Missing missing,
                 double* results, MemberCounts& counts, const Schedule& schedule) {
  Rolling(plan, rows, window).fit(missing, results, counts, schedule);
}

}  // namespace sigmafit
