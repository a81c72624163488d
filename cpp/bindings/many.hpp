// Many fits at once: what their kinds share, and batches of series.
#pragma once

#include "bindings/pass.hpp"
#include "many/members.hpp"

namespace sigmafit {

using Places = py::array_t<std::int64_t, py::array::c_style>;
/// By member, target and place in a result.
using Results = py::array_t<double, py::array::c_style>;

/// Throws TooLarge.
void check_room_for(const MemberPlan& plan, std::size_t members);
Results results_for(const MemberPlan& plan, std::size_t members);
void check_results(const MemberPlan& plan, const Results& results, std::size_t members);

py::tuple counts_of(const MemberCounts& counts);

void bind_many(py::module_& module);
void bind_groups(py::module_& module);
void bind_windows(py::module_& module);

}  // namespace sigmafit
