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

ZeroedArray::~ZeroedArray() {
  if (data_) munmap(data_, bytes_);
}

void ZeroedArray::grow_to(std::size_t count, const char* contents) {
  if (count * sizeof(double) <= bytes_) return;
  constexpr std::size_t huge_page = std::size_t{2} << 20U;
  const std::size_t wanted = std::max(count * sizeof(double), bytes_ + bytes_ / 2);
  const std::size_t bytes = (wanted + huge_page - 1) / huge_page * huge_page;
  check_memory(contents, static_cast<double>(bytes));
  void* const pages = data_ ? moved_pages(data_, bytes_, bytes) : fresh_pages(bytes);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  data_ = pages;
  bytes_ = bytes;
#ifdef MADV_HUGEPAGE
  // For all of it, since parts that differ could not be moved as one.
  if (bytes_ > huge_page) madvise(data_, bytes_, MADV_HUGEPAGE);
#endif
}

}  // namespace sigmafit
