#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace sigmafit {

/// Calls use(i, find(i)) for each i in order, but finds several before it uses any.
///
/// Where a store's address is itself loaded, the next row's loads wait for it on many CPUs, and
/// under the mitigations that cloud hosts turn on. In batches, such loops are twice as fast.
template <class Find, class Use>
[[gnu::always_inline]] inline void in_batches(std::size_t count, Find find, Use use) {
  constexpr std::size_t size = 8;
  std::size_t i = 0;
  for (; i + size <= count; i += size) {
    std::array<decltype(find(i)), size> found;
#pragma GCC unroll 8
    for (std::size_t k = 0; k < size; ++k) found[k] = find(i + k);
    asm("" ::: "memory");  // keeps the compiler from interleaving them again
#pragma GCC unroll 8
    for (std::size_t k = 0; k < size; ++k) use(i + k, found[k]);
  }
  for (; i < count; ++i) use(i, find(i));
}

/// Lists each i below `count` for which holds(i), without a branch. `list` needs room for all.
template <class Condition>
[[gnu::always_inline]] inline std::span<std::uint32_t> list_where(std::size_t count,
                                                                  std::uint32_t* list,
                                                                  Condition holds) {
  std::size_t size = 0;
  in_batches(
      count, [&](std::size_t i) { return holds(i) ? 1U : 0U; },
      [&](std::size_t i, unsigned found) {
        list[size] = static_cast<std::uint32_t>(i);
        size += found;
      });
  return {list, size};
}

}  // namespace sigmafit
