#include "many/windows/runs.hpp"

namespace sigmafit {
namespace {

/// `start_of(row, from)` is where the row's window starts, which is no earlier than `from`.
template <class StartOf>
void plan_sliding(Runs& plan, std::uint32_t number, SortedRows::Group& group, StartOf start_of) {
  std::uint32_t start = group.needed;
  for (std::uint32_t row = group.first_new; row < group.end;) {
    start = start_of(row, start);
    Run run{number, start, start, row, std::min(group.end, row + Runs::most_entering)};
    const std::uint32_t last_start = std::min(row, start + Runs::most_leaving);
    std::uint8_t* const skips = plan.skips.data();
    for (; row < run.end; ++row) {
      start = start_of(row, start);
      if (start > last_start) break;
      run.core = start;
      skips[row] = static_cast<std::uint8_t>(start - run.leaving);
    }
    run.end = row;
    plan.runs.push_back(run);
  }
  group.needed = start;
}

void plan_carried(Runs& plan, std::uint32_t number, SortedRows::Group& group, const Time* times,
                  const Reach& reach) {
  const double span = reach.halflife > 0 ? std::min(most_halflives * reach.halflife, 1e30) : 1e30;
  const auto whole_span = static_cast<Time>(span);
  for (std::uint32_t row = group.first_new; row < group.end; row = plan.runs.back().end) {
    std::uint32_t end = std::min(group.end, row + Runs::most_entering);
    if (reach.is_timed) {
      end = std::upper_bound(times + row, times + end, times[row] + whole_span) - times;
    } else if (whole_span < end - row) {
      end = row + 1 + static_cast<std::uint32_t>(whole_span);
    }
    plan.runs.push_back({number, row, row, row, end});
  }
  group.needed = group.end;
}

}  // namespace

void Runs::plan(SortedRows& rows, const Reach& reach) {
  runs.clear();
  skips.resize(rows.block.rows);
  const auto by_count = [window = reach.window](std::uint32_t row, std::uint32_t from) {
    return static_cast<std::uint32_t>(std::max<std::int64_t>(from, row - window + 1));
  };
  const auto by_time = [window = reach.window, times = rows.times](std::uint32_t row,
                                                                   std::uint32_t from) {
    const Time edge = times[row] - window;
    // Mostly 0 to 2 rows leave, unpredictably, so those steps have no branch.
    from += times[from] <= edge ? 1 : 0;
    from += times[from] <= edge ? 1 : 0;
    while (times[from] <= edge) ++from;
    return from;
  };
  for (std::uint32_t g = 0; g < rows.groups.size(); ++g) {
    if (reach.window == 0) {
      plan_carried(*this, g, rows.groups[g], rows.times, reach);
    } else if (reach.is_timed) {
      plan_sliding(*this, g, rows.groups[g], by_time);
    } else {
      plan_sliding(*this, g, rows.groups[g], by_count);
    }
  }
}

}  // namespace sigmafit
