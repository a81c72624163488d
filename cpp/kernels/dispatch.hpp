// Chooses the kernel at run time.
#pragma once

#include <string_view>
#include <vector>

#include "kernels/convert/entry.hpp"
#include "kernels/effects/entry.hpp"
#include "kernels/formula/entry.hpp"
#include "kernels/members/entry.hpp"
#include "kernels/scores/entry.hpp"
#include "kernels/text/entry.hpp"

namespace sigmafit {

struct StoredKernels;

/// The boundary between ordinary code and the vector code of one instruction set.
struct Kernel {
  const char* name;
  const TextKernels& text;
  const ConvertKernels& convert;
  const SumsKernels& sums;
  const StoredKernels& stored;
  const SolveKernels& solve;
  const MembersKernels& members;
  const FormulaKernels& formula;
  const ScoresKernels& scores;
  const EffectsKernels& effects;
};

/// The kernels that this CPU can run, fastest first.
std::vector<const Kernel*> usable_kernels();

/// The kernel in use: the fastest, unless `use_kernel` chose another.
const Kernel& kernel();

/// Throws std::invalid_argument unless the named kernel is usable. Call it while no fit runs.
void use_kernel(std::string_view name);

}  // namespace sigmafit
