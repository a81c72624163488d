// Compiled once per instruction set; see base/lanes.hpp.
#include "kernels/scores/outer.hpp"
#include "kernels/scores/scores.hpp"
#include "kernels/scores/sparse_products.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

const ScoresKernels scores_kernels = {
    .outer_bytes = outer_bytes,
    .add_outer_products = add_outer_products,
    .add_sparse_products = add_sparse_products,
    .weigh = weigh,
    .multiply = multiply_term,
    .add = add_columns,
    .add_multiple = add_column_multiple,
    .dot = dot_columns,
    .add_to_rows = add_to_rows,
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
