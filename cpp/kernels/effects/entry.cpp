// Compiled once per instruction set; see base/lanes.hpp.
#include "kernels/effects/levels.hpp"
#include "kernels/effects/within.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

const EffectsKernels effects_kernels = {
    .to_rows = to_rows,
    .add_rows = add_rows,
    .multiply_eliminated = multiply_eliminated,
    .multiply_coupled = multiply_coupled,
    .settle_eliminated = settle_eliminated,
    .settle_coupled = settle_coupled,
    .add_cell_products = add_cell_products,
    .within = within,
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
