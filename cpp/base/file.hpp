// Reading and writing at a position, which threads may do side by side.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <span>
#include <system_error>

namespace sigmafit {

/// Repeats `pread` or `pwrite` until it has moved all the bytes. Returns false if the file ends.
template <class Byte, class Move>
bool move_all(Move move, int descriptor, std::span<Byte> bytes, std::uint64_t offset) {
  while (!bytes.empty()) {
    const ssize_t moved = move(descriptor, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (moved == 0) return false;
    if (moved < 0 && errno == EINTR) continue;
    if (moved < 0) throw std::system_error(errno, std::generic_category());
    offset += static_cast<std::size_t>(moved);
    bytes = bytes.subspan(static_cast<std::size_t>(moved));
  }
  return true;
}

}  // namespace sigmafit
