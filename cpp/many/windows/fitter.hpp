// Fits the windows of one batch after another.
#pragma once

#include "many/members.hpp"
#include "many/windows/runs.hpp"

namespace sigmafit {

class WindowFitter {
 public:
  WindowFitter(const MemberPlan& plan, const Reach& reach, MemberCounts& counts);

  /// Writes the result of each new row at its place.
  void fit(SortedRows& rows, double* results, const Schedule& schedule);

 private:
  struct Workspace;
  using Task = std::function<void(Workspace&, std::size_t first, std::size_t end)>;

  /// Each task gets the items between two bounds.
  void in_tasks(const std::vector<std::size_t>& bounds, const Schedule& schedule,
                const Task& task) const;
  [[nodiscard]] std::vector<std::size_t> task_bounds() const;
  [[nodiscard]] double* record(std::vector<double>& records, std::size_t i) const {
    return &records[i * plan_.member_size()];
  }
  void add(double* to, const double* from, std::vector<double>& spare) const;

  void find_long_cores(const Schedule& schedule);
  void carry(const std::vector<std::size_t>& bounds, const Schedule& schedule);
  void weigh(const Run& run);
  void carry_through(std::size_t first_run, std::vector<double>& spare);
  void roll(Workspace& workspace, std::size_t first, std::size_t end, double* results);

  /// For windows that never lose a row.
  struct Clock {
    Time latest_run = 0;  ///< the time or the row at which the carried sums have their weights
    Time rows = 0;
  };

  const MemberPlan& plan_;
  Reach reach_;
  MemberCounts& counts_;
  const SortedRows* rows_ = nullptr;
  Block block_;  ///< its rows, with the weights that they have in their runs
  Runs runs_;
  std::vector<double> cores_, chunks_;
  std::vector<double*> core_of_;  ///< by run: the part of its core that is summed already, if any
  std::vector<double> carried_;   ///< by group
  std::vector<Clock> clocks_;
  std::vector<double> weights_, factors_, growth_by_row_;
};

}  // namespace sigmafit
