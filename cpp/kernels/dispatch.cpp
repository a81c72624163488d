#include "kernels/dispatch.hpp"

#include <stdexcept>
#include <string>

namespace sigmafit {

extern const Kernel avx512_kernel, avx2_kernel, neon_kernel, portable_kernel;

std::vector<const Kernel*> usable_kernels() {
  std::vector<const Kernel*> kernels;
#ifdef __x86_64__
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
      __builtin_cpu_supports("pclmul")) {
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
      kernels.push_back(&avx512_kernel);
    }
    kernels.push_back(&avx2_kernel);
  }
#elif defined(__aarch64__)
  kernels.push_back(&neon_kernel);
#endif
  kernels.push_back(&portable_kernel);
  return kernels;
}

namespace {

const Kernel*& chosen() {
  static const Kernel* choice = usable_kernels().front();
  return choice;
}

}  // namespace

const Kernel& kernel() { return *chosen(); }

void use_kernel(std::string_view name) {
  std::string names;
  for (const Kernel* candidate : usable_kernels()) {
    if (name == candidate->name) {
      chosen() = candidate;
      return;
    }
    names += (names.empty() ? "" : ", ") + std::string(candidate->name);
  }
  throw std::invalid_argument("the kernels that this CPU can run are " + names);
}

}  // namespace sigmafit
