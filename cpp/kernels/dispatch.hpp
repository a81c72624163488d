// Chooses the kernel at run time.
#pragma once

#include <string_view>
#include <vector>

#include "kernels/kernel.hpp"

namespace sigmafit {

/// The kernels that this CPU can run, fastest first.
std::vector<const Kernel*> usable_kernels();

/// The kernel in use: the fastest, unless `use_kernel` chose another.
const Kernel& kernel();

/// Throws std::invalid_argument unless the named kernel is usable. Call it while no fit runs.
void use_kernel(std::string_view name);

}  // namespace sigmafit
