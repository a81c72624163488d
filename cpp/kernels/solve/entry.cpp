// Compiled once per instruction set; see base/lanes.hpp.
#include "kernels/solve/judge.hpp"
#include "kernels/solve/solver.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

constexpr SolveKernels solve_kernels = {
    .solve_bytes = Solver<double>::workspace_bytes,
    .solve = solve<double>,
    .judge = judge,
    .add_gram_product = add_gram_product,
    .add_multiple = [](DD* y, const DD* x, DD factor,
                       std::size_t count) { add_multiple(y, x, factor, count); },
    .dot = dot,
    .rounded_dot = rounded_dot,
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
