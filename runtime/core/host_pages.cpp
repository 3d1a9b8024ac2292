#include "core/host_pages.hpp"

#include <malloc.h>
#include <sys/mman.h>

#include "core/error.hpp"
#include "lmad/layout.hpp"

namespace futhark_rt::core {
namespace {

constexpr int64_t kHugePage = 2 << 20;
// Blocks start at different offsets within this range. On huge pages, arrays walked in step would otherwise
// compete for the same cache sets. It is also a multiple of every usual page size.
constexpr int64_t kColourRange = 64 << 10;
constexpr uint32_t kColourStep = 4096 + 5 * 64;

bool is_huge(int64_t bytes) { return bytes >= 2 * kHugePage; }

size_t mapped_size(int64_t bytes) {
  return static_cast<size_t>(is_huge(bytes) ? lmad::round_up(bytes, kColourRange) + kColourRange : bytes);
}

}  // namespace

Handle HostPages::allocate(int64_t bytes) {
  const size_t size = mapped_size(bytes);
  const size_t slack = is_huge(bytes) ? kHugePage : 0;
  void* mapping = mmap(nullptr, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw Error(FUTHARK_RT_OUT_OF_MEMORY, "the system refused");
  if (!is_huge(bytes)) return reinterpret_cast<Handle>(mapping);

  const size_t lead = -reinterpret_cast<Handle>(mapping) % kHugePage;
  std::byte* start = static_cast<std::byte*>(mapping) + lead;
  if (lead != 0) munmap(mapping, lead);
  munmap(start + size, slack - lead);
  madvise(start, size, MADV_HUGEPAGE);
  colour_ = (colour_ + kColourStep) % kColourRange;
  return reinterpret_cast<Handle>(start) + colour_;
}

void HostPages::release(Handle memory, int64_t bytes) noexcept {
  munmap(reinterpret_cast<void*>(is_huge(bytes) ? memory - memory % kHugePage : memory), mapped_size(bytes));
}

void HostPages::trim_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace futhark_rt::core
