#include "base/zeroed_array.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <new>

#include "base/machine.hpp"

namespace sigmafit {
namespace {

void* fresh_pages(std::size_t bytes) {
  return mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

void* moved_pages(void* old, std::size_t old_bytes, std::size_t bytes) {
#if defined(__linux__) && !defined(__SANITIZE_THREAD__)  // which does not follow moved pages
  return mremap(old, old_bytes, bytes, MREMAP_MAYMOVE);
#else
  void* const pages = fresh_pages(bytes);
  if (pages == MAP_FAILED) return pages;
  std::memcpy(pages, old, old_bytes);
  munmap(old, old_bytes);
  return pages;
#endif
}

}  // namespace

ZeroedArray::ZeroedArray(const ZeroedArray& other) {
  grow_to(other.size_, "a copy of the sums");
  std::copy_n(other.data(), size_, data());
}

ZeroedArray::~ZeroedArray() {
  if (pages_) munmap(pages_, bytes_);
}

void ZeroedArray::grow_to(std::size_t count, const char* contents) {
  constexpr std::size_t huge_page = std::size_t{2} << 20U;
  if (count <= size_) return;
  if (count * sizeof(double) <= huge_page / 2) {
    few_.resize(count);
  } else if (count * sizeof(double) > bytes_) {
    const std::size_t wanted = std::max(count * sizeof(double), bytes_ + bytes_ / 2);
    const std::size_t bytes = (wanted + huge_page - 1) / huge_page * huge_page;
    check_memory(contents, static_cast<double>(bytes));
    void* const pages = pages_ ? moved_pages(pages_, bytes_, bytes) : fresh_pages(bytes);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    pages_ = pages;
    bytes_ = bytes;
#ifdef MADV_HUGEPAGE
    // For all of it, since parts that differ could not be moved as one.
    if (bytes_ > huge_page) madvise(pages_, bytes_, MADV_HUGEPAGE);
#endif
    std::ranges::copy(std::exchange(few_, {}), data());
  }
  size_ = count;
}

}  // namespace sigmafit
