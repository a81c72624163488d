// Compiled once per instruction set; see base/lanes.hpp.
#include "kernels/dispatch.hpp"
#include "kernels/stored/entry.hpp"

namespace sigmafit {

extern const Kernel SIGMAFIT_KERNEL_SYMBOL;
constexpr Kernel SIGMAFIT_KERNEL_SYMBOL = {
    SIGMAFIT_KERNEL_NAME, text_kernels,    convert_kernels, sums_kernels,   stored_kernels,
    solve_kernels,        members_kernels, formula_kernels, scores_kernels, effects_kernels};

}  // namespace sigmafit
