// Compiled once per instruction set; see base/lanes.hpp.
#include "kernels/members/lines.hpp"
#include "kernels/members/targets.hpp"
#include "kernels/members/windows.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

const MembersKernels members_kernels = {
    .merge_records = merge_records<double>,
    .member_bytes = member_bytes,
    .sum_members = sum_members,
    .merge_members = merge_members,
    .solve_members = solve_members,
    .wide_member_bytes = wide_member_bytes,
    .solve_member = solve_member,
    .target_bytes = target_bytes,
    .solve_targets = solve_targets,
    .roll = roll,
    .predict_members = predict_members,
    .largest_magnitude = largest_magnitude,
    .find_distances = find_distances,
    .find_misfits = find_misfits,
    .add_to_lines = add_to_lines,
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
