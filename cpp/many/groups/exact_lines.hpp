// A line per group, without routing the rows. Each thread keeps sums of its own for a whole pass.
// They are exact, so it does not matter which thread took which rows.
#pragma once

#include <list>
#include <map>
#include <vector>

#include "many/groups/line_table.hpp"
#include "many/members.hpp"

namespace sigmafit {

/// One thread's tables, and the rows that they could not take.
class ExactLines {
 public:
  static bool suits(const MemberPlan& plan);

  /// Returns the number of rows without a key; or nothing, if it cannot take such a block. Throws
  /// as a Screen does.
  std::optional<std::size_t> add(const Block& block, Missing missing,
                                 std::vector<std::uint64_t>& new_words);

  /// The rows since the last call that have a missing or a tiny value. Valid until the next `add`.
  Block take_misfits();

  /// Adds the sums of all threads to the members of these words.
  static void merge(const std::list<ExactLines>& threads, std::span<const std::uint64_t> words,
                    std::span<double* const> members, const MemberPlan& plan, MemberWorker& worker);

 private:
  /// Leaves the column's distances from the base in `values`. None if they are not exact.
  std::optional<LineAxis> axis_for(const Block& block, std::size_t j, const double*& values);

  std::map<LineAxes, LineTable> tables_;
  Screen screen_;
  std::array<Buffer<double>, 2> distances_;
  Buffer<std::uint32_t> ids_, misfit_rows_;
  std::size_t misfits_ = 0;
  std::array<std::vector<double>, 2> misfit_highs_, misfit_lows_;
  std::vector<std::uint64_t> misfit_words_;
  std::array<Column, 2> misfit_columns_{};
};

}  // namespace sigmafit
