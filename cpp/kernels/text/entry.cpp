// Compiled once per instruction set; see base/lanes.hpp.
#include "kernels/text/decimals.hpp"
#include "kernels/text/fields.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

const TextKernels text_kernels = {
    .find_fields = find_fields,
    .parse_decimals = parse_decimals,
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
