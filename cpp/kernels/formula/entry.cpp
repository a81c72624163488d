// Compiled once per instruction set; see base/lanes.hpp.
#include "kernels/formula/operations.hpp"
#include "kernels/formula/sparse.hpp"
#include "kernels/formula/tally.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

const FormulaKernels formula_kernels = {
    .operate = operate,
    .spline = spline,
    .tally_bytes = tally_bytes,
    .tally = tally,
    .predict = predict_sparse,
    .quadratic_bytes = quadratic_bytes,
    .add_quadratic = add_quadratic,
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
