// A full device goes on in the host's memory.
#include "core/memory/spill.hpp"

#include <numeric>

#include "core/error.hpp"
#include "core/profile/events.hpp"
#include "support/support.hpp"

using namespace futhark_rt::core;

namespace {

// A device of 10 MB on a host of 100.
struct SmallCard : MemorySource {
  static constexpr size_t kMB = 1'024'000;

  SmallCard() {
    config.write_log = [](void* text, const char* line) { *static_cast<std::string*>(text) += line; };
    config.log_user = &logged;
    log.emplace(config, settings);
    events.emplace(settings, *log);
    set_available(90'000);
  }
  virtual ~SmallCard() = default;

  Handle allocate(int64_t bytes) override {
    if (on_card + bytes > 10 * static_cast<int64_t>(kMB)) throw Error(FUTHARK_RT_OUT_OF_MEMORY, "full");
    on_card += bytes;
    return 2 * ++made;
  }
  Handle allocate_mapped(int64_t bytes) override {
    on_host += bytes;
    return 2 * ++made + 1;
  }
  void release(Handle memory, int64_t bytes) noexcept override {
    (is_mapped(memory) ? on_host : on_card) -= bytes;
  }
  static bool is_mapped(Handle memory) { return memory % 2 == 1; }

  void set_available(int kibibytes) const {
    support::write(root / "proc/meminfo", "MemTotal: 100000 kB\nMemFree: 5 kB\nMemAvailable: " +
                                              std::to_string(kibibytes) + " kB\nHugePages_Total: 0\n");
  }
  BlockPool& pool_with_limit(int64_t limit) {
    pool.emplace(*this, "test", limit, 0, *events).spill_into(spill.emplace(*this, 50, *log, root.path()));
    return *pool;
  }

  int64_t on_card = 0;
  int64_t on_host = 0;
  Handle made = 0;
  support::TempDir root;
  std::string logged;
  Config config;
  Settings settings;
  std::optional<Log> log;
  std::optional<EventLog> events;
  std::optional<Spill> spill;
  std::optional<BlockPool> pool;
};

// One plain allocation, of all but the last 32 MiB or less.
futhark_rt::Buffer fill_the_card(const futhark_rt::Context& context) {
  size_t fits = 0;
  for (size_t step = size_t{1} << 39; step >= 32 << 20; step /= 2) {
    if (support::message_of([&] { context.allocate(FUTHARK_RT_DEVICE, fits + step); }).empty()) fits += step;
    context.clear_caches();
  }
  return context.allocate(FUTHARK_RT_DEVICE, fits);
}

}  // namespace

TEST_CASE("a pool spills only when the device is full and the pool empty, and says so once", "[core]") {
  constexpr size_t kMB = SmallCard::kMB;
  SmallCard card;
  BlockPool& pool = card.pool_with_limit(0);
  pool.free(pool.allocate(3 * kMB), 3 * kMB);
  const Handle first = pool.allocate(8 * kMB);
  CHECK_FALSE(card.is_mapped(first));
  CHECK(card.logged.empty());

  const Handle second = pool.allocate(8 * kMB);
  const Handle third = pool.allocate(4 * kMB);
  CHECK((card.is_mapped(second) && card.is_mapped(third)));
  CHECK(card.logged == support::Has{"the device is full"});
  CHECK(card.logged.find("full") == card.logged.rfind("full"));
  CHECK(pool.stats().spilled == 12 * kMB);

  // Nothing is pinned twice, and the device is used again as soon as it has room.
  pool.free(second, 8 * kMB);
  pool.free(third, 4 * kMB);
  CHECK(pool.allocate(4 * kMB) == third);
  pool.free(first, 8 * kMB);
  CHECK(pool.allocate(8 * kMB) == first);
  pool.clear();
  CHECK(card.on_host == 4 * kMB);
  card.pool.reset();
  card.spill.reset();
  CHECK((card.on_host == 0 && card.on_card == 0));
}

TEST_CASE("a spill stays within its share, what the host has, its cgroup and the memory limit", "[core]") {
  constexpr size_t kMB = SmallCard::kMB;
  SmallCard card;
  BlockPool& pool = card.pool_with_limit(60 * kMB);
  pool.free(pool.allocate(30 * kMB), 30 * kMB);
  pool.free(pool.allocate(50 * kMB), 50 * kMB);
  CHECK(card.on_host == 50 * kMB);
  CHECK_FAILS_WITH(pool.allocate(51 * kMB), "would pass the 51200000 that may spill");
  CHECK_FAILS_WITH(pool.allocate(61 * kMB), "FUTHARK_RT_MEMORY_LIMIT");
  pool.clear();
  card.set_available(19'000);
  CHECK_FAILS_WITH(pool.allocate(20 * kMB), "the host has only 19456000 bytes available");
  support::write(card.root / "proc/self/cgroup", "0::/job/step\n");
  support::write(card.root / "sys/fs/cgroup/job/step/memory.max", "max\n");
  support::write(card.root / "sys/fs/cgroup/job/memory.max", "30000000\n");
  CHECK_FAILS_WITH(pool.allocate(16 * kMB), "would pass the 15000000 that may spill");
  CHECK(card.on_host == 0);
}

// It leaves other programs no room, so it runs alone.
TEST_CASE("copies and kernels are right on a card that is full", "[.][full-card]") {
  using futhark_rt::Buffer;
  if (support::available({"cuda"}).empty()) return;
  constexpr int64_t kSide = 4096;
  constexpr size_t kBytes = kSide * kSide * sizeof(int);
  const auto on_cuda = [](const char* key, const char* value) {
    return futhark_rt::Context(futhark_rt::Config().set("backend", "cuda").set(key, value));
  };
  const futhark_rt::Context unspilling = on_cuda("spill_percent", "0");
  const futhark_rt::Context limited = on_cuda("memory_limit", "1M");
  const futhark_rt::Context managed = on_cuda("unified_memory", "1");
  const futhark_rt::Context context = on_cuda("profile", "1");
  const futhark_rt::Module module =
      context.build(R"(extern "C" __global__ void count(int* counts, const int* values) {
    atomicAdd(&counts[values[blockIdx.x * 256 + threadIdx.x] % 4], 1);
  })");
  std::vector<int> values(kSide * kSide);
  std::iota(values.begin(), values.end(), 0);
  std::vector<int> counts(4);
  const Buffer host_values = context.wrap(values);
  const Buffer host_counts = context.wrap(counts);
  const Buffer filler = fill_the_card(unspilling);
  CHECK_FAILS_WITH(unspilling.allocate(FUTHARK_RT_DEVICE, kBytes), "the device is full");
  CHECK_FAILS_WITH(limited.allocate(FUTHARK_RT_DEVICE, kBytes), "FUTHARK_RT_MEMORY_LIMIT");
  const Buffer not_managed = managed.allocate(FUTHARK_RT_DEVICE, kBytes);
  CHECK(managed.report() == support::Has{R"("spilled_bytes":67108864)"});

  const std::array spilled{context.allocate(FUTHARK_RT_DEVICE, kBytes),
                           context.allocate(FUTHARK_RT_DEVICE, kBytes)};
  const auto square = [&](const Buffer& buffer) { return buffer.view<int>({kSide, kSide}); };
  context.copy(square(spilled[0]), square(host_values));
  context.copy(square(spilled[1]), square(spilled[0]).permute({1, 0}));
  context.copy(square(spilled[0]), square(spilled[1]));
  context.copy(spilled[1].view<int>({4}), host_counts.view<int>({4}));
  module.launch("count", {{64, 1, 1}, {256, 1, 1}}, spilled[1], spilled[0]);
  context.copy(square(host_values), square(spilled[0]));
  context.copy(host_counts.view<int>({4}), spilled[1].view<int>({4}));
  CHECK(counts == std::vector<int>(4, kSide));
  int64_t wrong = 0;
  for (int64_t i = 0; i < kSide * kSide; ++i)
    wrong += values[static_cast<size_t>(i)] != i % kSide * kSide + i / kSide;
  CHECK(wrong == 0);
  CHECK(context.report() == support::Has{R"("spilled_bytes":134217728)"});
}
