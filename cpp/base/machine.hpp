// The processors and the memory that this process may use.
#pragma once

#include <cstddef>
#include <exception>

namespace sigmafit {

/// The processors that this process may use, given its affinity and its container's CPU quota.
std::size_t default_threads();

/// A job would not fit in memory.
struct TooLarge : std::exception {
  TooLarge(const char* contents, double bytes, double limit)
      : contents(contents), bytes(bytes), limit(limit) {}
  [[nodiscard]] const char* what() const noexcept override { return contents; }

  const char* contents;
  double bytes, limit;
};

/// Throws TooLarge above four fifths of the machine's memory, its container's, or the process's
/// address space. `contents` says what the bytes are for.
void check_memory(const char* contents, double bytes);

}  // namespace sigmafit
