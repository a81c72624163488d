// Compiled once per instruction set; see base/lanes.hpp.
#include "kernels/stored/exact_targets.hpp"
#include "kernels/stored/linear_prediction.hpp"
#include "kernels/stored/outer_tiles.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {
namespace {

/// Lays the workspace out for the job, calls use(summer), and returns its size.
template <class Use>
std::size_t with_summer(const StoredSumsJob& job, void* workspace, Use use) {
  Arena arena(workspace);
  job.terms ? use(ExactTargets(arena, job)) : use(OuterTiles(arena, job));
  return arena.used();
}

}  // namespace

constexpr StoredKernels stored_kernels = {
    .sums_bytes = [](const StoredSumsJob& job) { return with_summer(job, nullptr, [](auto) {}); },
    .sum =
        [](const StoredSumsJob& job, void* workspace) {
          bool is_done = false;
          with_summer(job, workspace, [&](auto summer) { is_done = summer.run(); });
          return is_done;
        },
    .predict = predict_linear,
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
