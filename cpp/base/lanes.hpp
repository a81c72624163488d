// What differs between instruction sets: vector width and fused multiply-add. (For text, see
// byte_lanes.hpp.)
//
// The build compiles kernels/ once per instruction set and sets the three macros
// below. Everything compiled that way lives in the target's own namespace, so the linker can
// never hand an AVX copy of an inline function to an older CPU.
#pragma once

#include <cstddef>
#include <cstdint>

#ifndef SIGMAFIT_TARGET
#define SIGMAFIT_TARGET baseline
#define SIGMAFIT_LANES 2
#ifdef __aarch64__
#define SIGMAFIT_FMA 1
#else
#define SIGMAFIT_FMA 0
#endif
#endif

#if SIGMAFIT_FMA && defined(__aarch64__)
#include <arm_neon.h>
#elif SIGMAFIT_FMA
#include <immintrin.h>
#endif

#define SIGMAFIT_INLINE [[gnu::always_inline]] inline
#define SIGMAFIT_LAMBDA __attribute__((always_inline))

namespace sigmafit {

/// Workspaces must be aligned to this many bytes.
constexpr std::size_t workspace_alignment = 64;

inline namespace SIGMAFIT_TARGET {

constexpr std::size_t lanes = SIGMAFIT_LANES;
constexpr bool has_fma = SIGMAFIT_FMA;
constexpr std::size_t vector_registers = has_fma && lanes != 4 ? 32 : 16;
using Vec = double __attribute__((vector_size(lanes * sizeof(double))));
using Bits = std::uint64_t __attribute__((vector_size(sizeof(Vec))));

/// a * b + c, rounded once if `has_fma` and twice otherwise.
SIGMAFIT_INLINE Vec multiply_add(Vec a, Vec b, Vec c) {
#if !SIGMAFIT_FMA
  return a * b + c;
#elif SIGMAFIT_LANES == 8
  return _mm512_fmadd_pd(a, b, c);
#elif SIGMAFIT_LANES == 4
  return _mm256_fmadd_pd(a, b, c);
#else
  return vfmaq_f64(c, a, b);
#endif
}

/// For rows that are padded to four numbers: the widest vector that divides them.
using ShortVec = double __attribute__((vector_size((lanes < 4 ? lanes : 4) * sizeof(double))));

#if SIGMAFIT_LANES == 8
SIGMAFIT_INLINE ShortVec multiply_add(ShortVec a, ShortVec b, ShortVec c) {
  return _mm256_fmadd_pd(a, b, c);
}
#endif

SIGMAFIT_INLINE double multiply_add(double a, double b, double c) {
  return has_fma ? __builtin_fma(a, b, c) : a * b + c;
}

/// Keeps the compiler from loading a value again for each use.
SIGMAFIT_INLINE Vec in_register(Vec v) {
#ifdef __x86_64__
  asm("" : "+v"(v));
#endif
  return v;
}

/// The first `count` lanes from memory, which is not touched beyond them, and the rest from `v`.
SIGMAFIT_INLINE Vec load_first(const double* from, std::size_t count, Vec v) {
#if SIGMAFIT_LANES == 8
  return _mm512_mask_loadu_pd(v, static_cast<__mmask8>((1U << count) - 1), from);
#elif SIGMAFIT_LANES == 4
  const auto wanted = __m256i{0, 1, 2, 3} < static_cast<long long>(count);
  return wanted ? _mm256_maskload_pd(from, __builtin_bit_cast(__m256i, wanted)) : v;
#else
  return Vec{count > 0 ? from[0] : v[0], count > 1 ? from[1] : v[1]};
#endif
}

/// Bit i is set where lane i is NaN.
SIGMAFIT_INLINE unsigned nan_lanes(Vec v) {
#if SIGMAFIT_LANES == 8
  return _mm512_cmp_pd_mask(v, v, _CMP_UNORD_Q);
#elif SIGMAFIT_LANES == 4
  return static_cast<unsigned>(_mm256_movemask_pd(_mm256_cmp_pd(v, v, _CMP_UNORD_Q)));
#else
  return (__builtin_isnan(v[0]) ? 1U : 0U) | (__builtin_isnan(v[1]) ? 2U : 0U);
#endif
}

SIGMAFIT_INLINE Vec square_root(Vec v) {
#if SIGMAFIT_LANES == 8
  return _mm512_maskz_sqrt_pd(0xFF, v);  // the unmasked form trips GCC 12's -Wuninitialized
#elif SIGMAFIT_LANES == 4
  return _mm256_sqrt_pd(v);
#else
  return Vec{__builtin_sqrt(v[0]), __builtin_sqrt(v[1])};
#endif
}

SIGMAFIT_INLINE double square_root(double x) { return __builtin_sqrt(x); }

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
