// A sliding window's core is some whole chunks of rows, and two ends. Other windows carry one set
// of sums per group. Under a half-life, later rows of a run get greater weights in place of its
// core getting a smaller one, and each window's sums are scaled back once before they are solved.
#include "many/windows/fitter.hpp"

#include <cmath>

#include "base/machine.hpp"
#include "moments/decay.hpp"

namespace sigmafit {
namespace {

constexpr std::uint32_t chunk_rows = 128;
constexpr std::size_t task_rows = 2048;
/// A multiple of any number of lanes.
constexpr std::size_t runs_at_once = 8;

/// The whole chunks in a run's core, or none if it is short enough to be summed as it is.
std::pair<std::uint32_t, std::uint32_t> chunks_of(const Run& run) {
  if (run.entering - run.core <= 5 * chunk_rows / 2) return {0, 0};
  return {(run.core + chunk_rows - 1) / chunk_rows, run.entering / chunk_rows};
}

double as_double(Time span) {
  return span <= INT64_MAX ? static_cast<double>(static_cast<std::int64_t>(span))
                           : static_cast<double>(span);
}

}  // namespace

struct WindowFitter::Workspace {
  explicit Workspace(const MemberPlan& plan) : worker(plan) {}

  MemberWorker worker;
  Stretches entering, leaving, heads, tails;
  std::vector<double> cores;
  std::vector<std::uint32_t> order;
  std::vector<const double*> results;
};

WindowFitter::WindowFitter(const MemberPlan& plan, const Reach& reach, MemberCounts& counts)
    : plan_(plan), reach_(reach), counts_(counts) {
  for (std::uint32_t age = 0; reach.halflife > 0 && age < Runs::most_entering; ++age)
    growth_by_row_.push_back(std::exp2(age / reach.halflife - most_halflives));
}

void WindowFitter::in_tasks(const std::vector<std::size_t>& bounds, const Schedule& schedule,
                            const Task& task) const {
  const auto make_task = [&] {
    return [&, workspace = std::make_shared<Workspace>(plan_)](std::size_t number) {
      task(*workspace, bounds[number], bounds[number + 1]);
    };
  };
  run_tasks(bounds.size() - 1, make_task, schedule);
}

std::vector<std::size_t> WindowFitter::task_bounds() const {
  std::vector<std::size_t> bounds{0};
  std::size_t rows = 0;
  for (std::size_t r = 1; r <= runs_.runs.size(); ++r) {
    rows += runs_.runs[r - 1].end - runs_.runs[r - 1].entering + 2;
    const bool is_full = plan_.is_wide() || (rows >= task_rows && r % runs_at_once == 0);
    if (!is_full && r < runs_.runs.size()) continue;
    bounds.push_back(r);
    rows = 0;
  }
  return bounds;
}

void WindowFitter::add(double* to, const double* from, std::vector<double>& spare) const {
  if (plan_.is_wide()) pulse();
  spare.assign(from, from + plan_.member_size());
  plan_.merge(to, spare.data());
}

/// Both ends only move forward, so the chunks of a core are a suffix of those before `middle`, plus
/// all that have come since.
void WindowFitter::find_long_cores(const Schedule& schedule) {
  std::vector<std::uint32_t> wanted;
  std::size_t count = 0;
  for (const Run& own : runs_.runs) {
    const auto [first, end] = chunks_of(own);
    for (auto t = std::max(first, wanted.empty() ? 0 : wanted.back() + 1); t < end; ++t)
      wanted.push_back(t);
    count += first < end ? 1 : 0;
  }
  if (count == 0) return;
  const std::size_t size = plan_.member_size();
  check_memory("the sums of the windows",
               sizeof(double) * static_cast<double>(size * (count + wanted.back())));
  chunks_.assign((wanted.back() + 1) * size, 0);
  cores_.assign(count * size, 0);
  std::vector<std::size_t> bounds;
  for (std::size_t t = 0; t < wanted.size(); t += plan_.is_wide() ? 1 : 64) bounds.push_back(t);
  bounds.push_back(wanted.size());
  in_tasks(bounds, schedule, [&](Workspace& workspace, std::size_t first, std::size_t end) {
    workspace.heads.clear();
    for (const std::size_t t : std::span(wanted).subspan(first, end - first))
      workspace.heads.add(t * chunk_rows, chunk_rows, record(chunks_, t));
    workspace.worker.sum(block_, workspace.heads);
  });

  const Pacer pacer(schedule.heartbeat);
  std::vector<double> since(size), spare;
  std::uint32_t middle = 0, next = 0;
  for (std::size_t r = 0, used = 0; r < runs_.runs.size(); ++r) {
    const auto [first, end] = chunks_of(runs_.runs[r]);
    if (first == end) continue;
    if (first >= middle) {
      middle = next = end;
      std::ranges::fill(since, 0);
      for (std::size_t t = end - 1; t > first; --t)
        add(record(chunks_, t - 1), record(chunks_, t), spare);
    }
    for (; next < end; ++next) add(since.data(), record(chunks_, next), spare);
    core_of_[r] = record(cores_, used++);
    std::ranges::copy(since, core_of_[r]);
    add(core_of_[r], record(chunks_, first), spare);
  }
}

void WindowFitter::weigh(const Run& run) {
  const double* const given = rows_->block.weights;
  for (std::size_t i = run.entering; i < run.end; ++i) {
    const double growth =
        reach_.is_timed
            ? std::exp2(as_double(rows_->times[i] - rows_->times[run.entering]) / reach_.halflife -
                        most_halflives)
            : growth_by_row_[i - run.entering];
    weights_[i] = given ? given[i] * growth : growth;
    factors_[i] = 1 / growth;
  }
}

/// Turns the sums of each of a group's runs into those of all rows before it.
void WindowFitter::carry_through(std::size_t first_run, std::vector<double>& spare) {
  const std::uint32_t group = runs_.runs[first_run].group;
  double* const carried = record(carried_, group);
  Clock& clock = clocks_[group];
  for (std::size_t r = first_run; r < runs_.runs.size() && runs_.runs[r].group == group; ++r) {
    if (plan_.is_wide()) pulse();
    const Run& own = runs_.runs[r];
    const Time now = reach_.is_timed ? rows_->times[own.entering] : clock.rows;
    for (std::size_t k = 0; reach_.halflife > 0 && k < plan_.targets(); ++k) {
      const SumsRecord<double> sums{carried + k * plan_.sums_size()};
      if (sums.rows() == 0) continue;
      forget(*plan_.basis, sums.view(*plan_.basis),
             as_double(now - clock.latest_run) / reach_.halflife);
    }
    clock = {now, clock.rows + (own.end - own.entering)};
    core_of_[r] = record(cores_, r);
    spare.assign(core_of_[r], core_of_[r] + plan_.member_size());
    std::copy_n(carried, spare.size(), core_of_[r]);
    plan_.merge(carried, spare.data());
  }
}

void WindowFitter::carry(const std::vector<std::size_t>& bounds, const Schedule& schedule) {
  const std::vector<Run>& runs = runs_.runs;
  const std::size_t size = plan_.member_size();
  check_memory(
      "the sums of the windows",
      sizeof(double) * static_cast<double>(size * (runs.size() + 2 * rows_->groups.size())));
  carried_.resize(rows_->groups.size() * size);
  clocks_.resize(rows_->groups.size());
  cores_.resize(runs.size() * size);
  if (reach_.halflife > 0) {
    weights_.resize(block_.rows);
    factors_.resize(block_.rows);
    block_.weights = weights_.data();
  }
  in_tasks(bounds, schedule, [&](Workspace& workspace, std::size_t first, std::size_t end) {
    std::fill_n(record(cores_, first), (end - first) * size, 0);
    workspace.heads.clear();
    for (std::size_t r = first; r < end; ++r) {
      if (reach_.halflife > 0) weigh(runs[r]);
      workspace.heads.add(runs[r].entering, runs[r].end - runs[r].entering, record(cores_, r));
    }
    workspace.worker.sum(block_, workspace.heads);
  });
  in_tasks(bounds, schedule, [&](Workspace& workspace, std::size_t first, std::size_t end) {
    for (std::size_t r = first; r < end; ++r) {
      if (r == 0 || runs[r].group != runs[r - 1].group) carry_through(r, workspace.cores);
    }
  });
}

void WindowFitter::roll(Workspace& workspace, std::size_t first, std::size_t end, double* results) {
  auto& [worker, entering, leaving, heads, tails, cores, order, found] = workspace;
  const std::span<const Run> runs = std::span(runs_.runs).subspan(first, end - first);
  // Runs that share a vector take as long as the longest of them.
  order = indices(runs.size());
  std::ranges::sort(order, std::greater(),
                    [&](std::uint32_t r) { return std::pair(runs[r].end - runs[r].entering, ~r); });
  cores.assign(runs.size() * plan_.member_size(), 0);
  for (Stretches* own : {&entering, &leaving, &heads, &tails}) own->clear();
  found.clear();
  const std::size_t stride = plan_.targets() * plan_.result_layout().size;
  for (const std::uint32_t r : order) {
    const Run& own = runs[r];
    double* const core = core_of_[first + r] ? core_of_[first + r] : record(cores, r);
    const auto [first_chunk, end_chunk] = chunks_of(own);
    const std::uint32_t head_end = end_chunk > 0 ? first_chunk * chunk_rows : own.entering;
    const std::uint32_t tail = end_chunk > 0 ? end_chunk * chunk_rows : own.entering;
    leaving.add(own.leaving, own.core - own.leaving, nullptr);
    heads.add(own.core, head_end - own.core, core);
    tails.add(tail, own.entering - tail, core);
    entering.add(own.entering, own.end - own.entering, core);
    for (std::size_t i = own.entering; i < own.end; ++i)
      found.push_back(results + rows_->places[i] * stride);
  }
  worker.sum(block_, heads);
  worker.sum(block_, tails);
  worker.roll(block_, entering, leaving,
              {runs_.skips.data(), reach_.halflife > 0 ? factors_.data() : nullptr, rows_->places},
              results);
  counts_.add(found.size(), [&](std::size_t i) { return workspace.results[i]; });
}

void WindowFitter::fit(SortedRows& rows, double* results, const Schedule& schedule) {
  rows_ = &rows;
  block_ = rows.block;
  runs_.plan(rows, reach_);
  if (runs_.runs.empty()) return;
  core_of_.assign(runs_.runs.size(), nullptr);
  const std::vector<std::size_t> bounds = task_bounds();
  reach_.window > 0 ? find_long_cores(schedule) : carry(bounds, schedule);
  in_tasks(bounds, schedule, [&](Workspace& workspace, std::size_t first, std::size_t end) {
    roll(workspace, first, end, results);
  });
}

}  // namespace sigmafit
