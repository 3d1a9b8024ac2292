#include <cstring>
#include <map>

#include "core/error.hpp"
#include "core/memory/host_pages.hpp"
#include "core/profile/events.hpp"
#include "support/support.hpp"

using namespace futhark_rt::core;

namespace {

constexpr size_t kMiB = 1 << 20;

struct FakeMemory final : MemorySource {
  int64_t size = INT64_MAX;
  int64_t used = 0;
  Handle next = 0;
  std::vector<Handle> released;

  Handle allocate(int64_t bytes) override {
    if (bytes > size - used) throw Error(FUTHARK_RT_OUT_OF_MEMORY, "full");
    used += bytes;
    return ++next;
  }
  void release(Handle memory, int64_t bytes) noexcept override {
    used -= bytes;
    released.push_back(memory);
  }
};

struct Fixture {
  Settings settings;
  Log log{Config(), settings};
  EventLog events{settings, log};
  FakeMemory memory;
};

Handle use_once(BlockPool& pool, size_t bytes) {
  const Handle block = pool.allocate(bytes);
  pool.free(block, bytes);
  return block;
}

}  // namespace

TEST_CASE_METHOD(Fixture, "a block is reused only for a size close to its own", "[core]") {
  BlockPool pool(memory, "test", 0, 0, events);
  const Handle large = use_once(pool, 8 * kMiB);
  CHECK(use_once(pool, 7 * kMiB) == large);
  CHECK(use_once(pool, kMiB) != large);
  CHECK(pool.stats().hits == 1);
  CHECK(pool.stats().misses == 2);
  pool.clear();
  CHECK(memory.used == 0);
}

TEST_CASE_METHOD(Fixture, "sizes that keep changing do not grow the pool, and the oldest go first",
                 "[core]") {
  BlockPool pool(memory, "test", 0, 0, events);
  for (size_t size = 10 * kMiB; size < 500 * kMiB; size += 3 * kMiB) {
    use_once(pool, size);
    REQUIRE(static_cast<size_t>(memory.used) <= std::max(size * 9 / 4, 64 * kMiB));
  }
  CHECK(memory.released.size() > 10);
  CHECK(std::is_sorted(memory.released.begin(), memory.released.end()));
}

TEST_CASE_METHOD(Fixture, "a scratch array that grows leaves one block, and gets that back", "[core]") {
  BlockPool pool(memory, "test", 0, 0, events);
  const Handle other = use_once(pool, 20 * kMiB);
  for (int round = 0; round < 2; ++round) {
    for (size_t size = kMiB / 4; size <= 4 * kMiB; size *= 2) pool.free(pool.allocate(size, 7), size);
    CHECK(memory.used == 24 * kMiB);
    CHECK(pool.stats().misses == 6);
  }
  pool.release_scratch(100 * kMiB);
  CHECK(memory.used == 20 * kMiB);
  CHECK(use_once(pool, 20 * kMiB) == other);
}

TEST_CASE_METHOD(Fixture, "the pool empties itself before it reports that memory has run out", "[core]") {
  memory.size = 21 * kMiB;
  BlockPool pool(memory, "test", 0, 0, events);
  use_once(pool, 8 * kMiB);
  CHECK_NOTHROW(use_once(pool, 21 * kMiB));
  CHECK_FAILS_WITH(pool.allocate(22 * kMiB), "out of memory in test: cannot allocate 23068672 bytes");
  CHECK_NOTHROW(use_once(pool, kMiB));
}

TEST_CASE_METHOD(Fixture, "a limit counts small blocks too, and can be used in full", "[core]") {
  BlockPool pool(memory, "test", 4 * kMiB, 4096, events);
  use_once(pool, 3 * kMiB);
  const Handle all = pool.allocate(4 * kMiB);
  CHECK_FAILS_WITH(pool.allocate(16), "FUTHARK_RT_MEMORY_LIMIT");
  pool.free(all, 4 * kMiB);
  CHECK_NOTHROW(use_once(pool, 16));
}

TEST_CASE_METHOD(Fixture, "small blocks share no pair of cache lines", "[core]") {
  for (const int64_t limit : {0, 1 << 20}) {
    BlockPool pool(memory, "test", limit, 4096, events);
    std::map<Handle, size_t> blocks;
    for (size_t bytes = 1; bytes < 200; ++bytes) blocks[pool.allocate(bytes)] = bytes;
    Handle last_used = 0;
    for (const auto& [block, bytes] : blocks) {
      CHECK(block / 128 > last_used / 128);
      last_used = block + bytes - 1;
      pool.free(block, bytes);
    }
  }
}

TEST_CASE_METHOD(Fixture, "a growing host array keeps the pages that it has", "[core]") {
  HostPages pages;
  BlockPool pool(pages, "test", 0, HostPages::kMinBytes, events);
  const int64_t before = support::process_status("VmRSS");
  for (size_t size = 4 * kMiB; size <= 100 * kMiB; size += 3 * kMiB) {
    const Handle block = pool.allocate(size);
    std::memset(reinterpret_cast<void*>(block), 1, size);
    pool.free(block, size);
  }
  CHECK(support::process_status("VmRSS") - before < 160 << 10);
  pool.clear();
  CHECK(support::process_status("VmRSS") - before < 30 << 10);
}

TEST_CASE_METHOD(Fixture, "a pool that runs out empties the context's other pool too", "[core]") {
  memory.size = 20 * kMiB;
  BlockPool host(memory, "host", 0, 0, events), device(memory, "device", 0, 0, events);
  device.pair_with(&host);
  use_once(host, 16 * kMiB);
  CHECK_NOTHROW(use_once(device, 16 * kMiB));
}

TEST_CASE("a host block maps no more than its own pages, even after it failed to grow", "[core]") {
  HostPages pages;
  constexpr int64_t kBytes = 4 * kMiB, kBlocks = 32;
  std::vector<Handle> blocks(kBlocks);
  const int64_t before = support::process_status("VmSize");
  for (Handle& block : blocks) block = pages.allocate(kBytes);
  CHECK(pages.grow(blocks[0], kBytes, int64_t{1} << 59) == 0);
  CHECK((support::process_status("VmSize") - before) << 10 < kBlocks * kBytes * 21 / 20);
  for (const Handle block : blocks) pages.release(block, kBytes);
  CHECK(support::process_status("VmSize") - before < 4 << 10);
}
