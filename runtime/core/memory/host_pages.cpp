#include "core/memory/host_pages.hpp"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "core/error.hpp"

namespace futhark_rt::core {
namespace {

constexpr size_t kHugePage = 2 << 20;
// Arrays that start at the same place in a page, and are walked in step, compete for the same cache sets. So
// each block has a colour, which says how far into its mapping it starts. The colour can be read back from
// the block's address.
constexpr uint32_t kColours = 64;
constexpr size_t kLine = 64;
constexpr uint32_t kColourStep = 5;

bool is_huge(int64_t bytes) { return static_cast<size_t>(bytes) >= 2 * kHugePage; }

// On huge pages the same goes for the larger caches.
size_t offset_of(size_t colour, int64_t bytes) {
  return colour * kLine + (is_huge(bytes) ? colour * 13 % 16 * kColours * kLine : 0);
}

size_t rounded(size_t bytes, size_t step) { return (bytes + step - 1) / step * step; }

// Not rounded to huge pages, as touching one byte of the last would make all of it resident.
size_t mapped_size(size_t offset, int64_t bytes) {
  return rounded(offset + static_cast<size_t>(bytes), static_cast<size_t>(getpagesize()));
}

struct Mapping {
  Mapping(Handle block, int64_t bytes)
      : offset(offset_of(block / kLine % kColours, bytes)),
        start(reinterpret_cast<void*>(block - offset)),
        size(mapped_size(offset, bytes)) {}

  size_t offset;
  void* start;
  size_t size;
};

std::byte* map_pages(size_t size) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return start == MAP_FAILED ? nullptr : static_cast<std::byte*>(start);
}

std::byte* map_huge_pages(size_t size) {
  std::byte* roomy = map_pages(size + kHugePage);
  if (roomy == nullptr) return nullptr;
  const size_t lead = -reinterpret_cast<Handle>(roomy) % kHugePage;
  if (lead != 0) munmap(roomy, lead);
  munmap(roomy + lead + size, kHugePage - lead);
  madvise(roomy + lead, size, MADV_HUGEPAGE);
  return roomy + lead;
}

}  // namespace

Handle HostPages::allocate(int64_t bytes) {
  colour_ = (colour_ + kColourStep) % kColours;
  const size_t offset = offset_of(colour_, bytes);
  const size_t size = mapped_size(offset, bytes);
  std::byte* start = is_huge(bytes) ? map_huge_pages(size) : nullptr;
  if (start == nullptr) start = map_pages(size);
  if (start == nullptr) throw Error(FUTHARK_RT_OUT_OF_MEMORY, "the system refused");
  return reinterpret_cast<Handle>(start + offset);
}

void HostPages::release(Handle memory, int64_t bytes) noexcept {
  const Mapping mapping(memory, bytes);
  munmap(mapping.start, mapping.size);
}

bool HostPages::can_grow(int64_t bytes) const { return is_huge(bytes); }

// Moves the pages that are already there, which spares faulting in and clearing new ones. The kernel chooses
// where: a move to a place of ours can fail with that place either mapped or not, and does not say which. It
// aligns a length of whole huge pages.
Handle HostPages::grow(Handle memory, int64_t bytes, int64_t wanted) {
  if (!can_grow(bytes)) return 0;
  const Mapping old(memory, bytes);
  const size_t size = mapped_size(old.offset, wanted);
  const size_t whole = rounded(size, kHugePage);
  void* start = mremap(old.start, old.size, whole, MREMAP_MAYMOVE);
  if (start == MAP_FAILED) return 0;
  if (whole > size) munmap(static_cast<std::byte*>(start) + size, whole - size);
  return reinterpret_cast<Handle>(start) + old.offset;
}

bool HostPages::is_untouched(const void* memory, size_t bytes) {
  constexpr size_t kProbes = 32;
  const auto page = static_cast<size_t>(getpagesize());
  const Handle first = reinterpret_cast<Handle>(memory) / page;
  size_t resident = 0;
  for (size_t i = 0; i < kProbes; ++i) {
    unsigned char state = 1;
    mincore(reinterpret_cast<void*>((first + bytes / page * i / kProbes) * page), page, &state);
    resident += state & 1U;
  }
  return resident < kProbes / 4;
}

bool HostPages::clear_if_sparse(Handle memory, int64_t capacity, int64_t bytes) {
  const auto page = static_cast<size_t>(getpagesize());
  const Handle first = rounded(memory, page);
  const Handle end = memory + static_cast<size_t>(bytes);
  const size_t pages = (end - first) / page;
  const auto at = [](Handle address) { return reinterpret_cast<void*>(address); };
  // The advice covers all of the mapping, which grow() could not move if it were split.
  const Mapping mapping(memory, capacity);
  const bool is_sparse = is_untouched(at(memory), static_cast<size_t>(bytes));
  madvise(mapping.start, mapping.size, is_sparse ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
  if (!is_sparse || madvise(at(first), pages * page, MADV_DONTNEED) != 0) return false;
  std::memset(at(memory), 0, first - memory);
  std::memset(at(first + pages * page), 0, end - first - pages * page);
  return true;
}

void HostPages::trim_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace futhark_rt::core
