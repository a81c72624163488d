// Fits the window that ends at each row of any source, in batches of rows.
#pragma once

#include "many/members.hpp"
#include "many/windows/piece.hpp"

namespace sigmafit {

/// A row's time is missing, or is before that of an earlier row of its group.
struct BadTime : Fault {
  BadTime(std::uint64_t row, bool is_missing, std::uint64_t group)
      : row(row), is_missing(is_missing), group(group) {}

  std::uint64_t row;  ///< counts through all parts
  bool is_missing;
  std::uint64_t group;
  std::vector<std::string> labels;  ///< of the group's keys
};

struct RollingOptions {
  Reach reach;
  KeyRoles keys;
  Missing missing;
};

struct RollingOutput {
  /// Where the results of the next so many rows go. Any thread may call it, one at a time.
  std::function<double*(std::size_t rows)> room;
  /// If there is one, it gets each batch's kept cells, row by row, when the results are there. They
  /// are then not needed again, and batches are small.
  std::function<void(std::span<const std::string_view> cells, const Schedule&)> deliver;
};

struct Rolled {
  std::uint64_t rows = 0, rows_without_key = 0;
  /// Each row's forerunner in its group, or -1. Empty without keys, and if results were delivered.
  std::vector<std::int64_t> previous;
};

/// The plan's types follow those that the source's later parts show.
Rolled fit_rolling(MemberPlan& plan, Source& source, const RollingOptions& options,
                   const RollingOutput& output, MemberCounts& counts, const Schedule& schedule);

}  // namespace sigmafit
