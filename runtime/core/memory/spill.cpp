#include "core/memory/spill.hpp"

#include <fstream>

#include "core/cgroups.hpp"
#include "core/error.hpp"
#include "core/local_ranks.hpp"

namespace futhark_rt::core {
namespace {

struct HostRoom {
  int64_t total;      // the machine's memory, within the limits of this process's cgroups
  int64_t available;  // without swapping
};

HostRoom host_room(const std::string& root) {
  HostRoom memory{};
  std::ifstream figures(root + "/proc/meminfo");
  int64_t kibibytes = 0;
  for (std::string name, rest; std::getline(figures >> name >> kibibytes, rest);) {
    if (name == "MemTotal:") memory.total = kibibytes << 10;
    if (name == "MemAvailable:") memory.available = kibibytes << 10;
  }
  for (const Cgroup& group : cgroups_of(root, "memory"))
    if (int64_t limit = 0;
        std::ifstream(group.folder + (group.is_version2 ? "/memory.max" : "/memory.limit_in_bytes")) >> limit)
      memory.total = std::min(memory.total, limit);
  return memory;
}

}  // namespace

Handle Spill::allocate(int64_t bytes) {
  Blocks::node_type block = reuse(bytes);
  if (!block) {
    make_room(bytes);
    block = Blocks{{0, bytes}}.extract(0);  // first, so that nothing can fail once the memory is pinned
    block.key() = source_.allocate_mapped(bytes);
  }
  const auto [memory, capacity] = *live_.insert(std::move(block)).position;
  live_bytes_ += capacity;
  if (peak_bytes_ == 0)
    best_effort([&] {
      log_.print(
          "the device is full: going on in the host's memory, which is far slower, up to {}% of it "
          "(FUTHARK_RT_SPILL_PERCENT)",
          percent_);
    });
  peak_bytes_ = std::max<int64_t>(peak_bytes_, live_bytes_);
  return memory;
}

Spill::Blocks::node_type Spill::reuse(int64_t bytes) {
  auto best = idle_.end();
  for (auto block = idle_.begin(); block != idle_.end(); ++block)
    if (block->second >= bytes && block->second <= bytes + bytes / 4 &&
        (best == idle_.end() || block->second < best->second))
      best = block;
  if (best == idle_.end()) return {};
  idle_bytes_ -= best->second;
  return idle_.extract(best);
}

// Pinned memory cannot be swapped, so asking for more than is there gets some process killed.
void Spill::make_room(int64_t bytes) {
  const HostRoom host = host_room(root_);
  const int64_t share = host.total / 100 * percent_ / local_ranks().count;
  const int64_t wanted = live_bytes_ + bytes;
  if (wanted > share)
    throw Error(FUTHARK_RT_OUT_OF_MEMORY,
                "the device is full, and {} bytes more would pass the {} that may spill to the host "
                "(FUTHARK_RT_SPILL_PERCENT is {})",
                bytes, share, percent_);
  if (bytes > host.available + idle_bytes_)
    throw Error(FUTHARK_RT_OUT_OF_MEMORY, "the device is full, and the host has only {} bytes available",
                host.available);
  if (bytes > host.available ||
      wanted + idle_bytes_ > std::min(share, 2 * std::max<int64_t>(peak_bytes_, wanted)))
    release_idle();
}

bool Spill::take_back(Handle memory) noexcept {
  Blocks::node_type block = live_.extract(memory);
  if (!block) return false;
  live_bytes_ -= block.mapped();
  idle_bytes_ += block.mapped();
  idle_.insert(std::move(block));
  return true;
}

void Spill::release_idle() noexcept {
  for (const auto& [memory, bytes] : idle_) source_.release(memory, bytes);
  idle_.clear();
  idle_bytes_ = 0;
}

}  // namespace futhark_rt::core
