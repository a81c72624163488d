// Compiled once per instruction set; see base/lanes.hpp.
#include "kernels/sums/merge.hpp"
#include "kernels/sums/predict.hpp"
#include "kernels/sums/products.hpp"
#include "kernels/sums/residuals.hpp"
#include "kernels/sums/survey.hpp"
#include "kernels/sums/tiles.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

const SumsKernels sums_kernels = {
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
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
