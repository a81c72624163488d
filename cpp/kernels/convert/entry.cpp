// Compiled once per instruction set; see base/lanes.hpp.
#include "kernels/convert/convert.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

const ConvertKernels convert_kernels = {
    .to_columns = to_columns,
    .widen_integers = widen_integers,
    .to_integers = to_integers,
};

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
