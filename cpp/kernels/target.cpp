// Compiled once per instruction set; see lanes.hpp.
#include "kernels/convert/convert.hpp"
#include "kernels/kernel.hpp"
#include "kernels/members/windows.hpp"
#include "kernels/solve/judge.hpp"
#include "kernels/solve/solver.hpp"
#include "kernels/sums/merge.hpp"
#include "kernels/sums/predict.hpp"
#include "kernels/sums/products.hpp"
#include "kernels/sums/residuals.hpp"
#include "kernels/sums/survey.hpp"
#include "kernels/sums/tiles.hpp"
#include "kernels/text/decimals.hpp"
#include "kernels/text/fields.hpp"

namespace sigmafit {

extern const Kernel SIGMAFIT_KERNEL_SYMBOL;
const Kernel SIGMAFIT_KERNEL_SYMBOL = {
    .name = SIGMAFIT_KERNEL_NAME,
    .to_columns = to_columns,
    .widen_integers = widen_integers,
    .to_integers = to_integers,
    .find_fields = find_fields,
    .parse_decimals = parse_decimals,
    .survey = survey,
    .scale_weights = scale_weights,
    .find_suspects = find_suspects,
    .workspace_bytes = workspace_bytes,
    .sum_products = sum_products,
    .tile_bytes = tile_bytes,
    .add_tiles = add_tiles,
    .collect_tiles = collect_tiles,
    .residual_bytes = residual_bytes,
    .sum_residuals = sum_residuals,
    .predict = predict,
    .probe_rows = probe_rows,
    .merge = merge<double>,
    .merge_records = merge_records<double>,
    .member_bytes = member_bytes,
    .sum_members = sum_members,
    .solve_members = solve_members,
    .wide_member_bytes = wide_member_bytes,
    .solve_member = solve_member,
    .roll = roll,
    .predict_members = predict_members,
    .solve_bytes = Solver<double>::workspace_bytes,
    .solve = solve<double>,
    .judge = judge,
    .add_gram_product = add_gram_product,
};

}  // namespace sigmafit
