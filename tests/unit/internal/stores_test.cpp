// What outlives a process: the kernel cache and the tuning store.
#include <sys/stat.h>

#include <thread>
#include <utility>

#include "backends/gpu/build_inputs.hpp"
#include "core/tuning/copy_tuning.hpp"
#include "core/tuning/kernel_cache.hpp"
#include "core/tuning/search.hpp"
#include "core/tuning/tuning_store.hpp"
#include "support/support.hpp"

using namespace futhark_rt::core;
using support::TempDir;

namespace {

const DeviceInfo kDevice{"cuda", "card", "card, driver 1"};
const TuningKey kKey = TuningKey::of("gemm", 4, 0, 1 << 20, 4000);

// Version 1, as released. It must keep opening.
constexpr const char* kStoreV1 =
    R"({"format":"futhark-rt-tuning","version":1,"entries":[{"backend":"cuda","device":"card, driver 1",
"pattern":"gemm","element_bytes":4,"flags":0,"size_class":5,"aliasing":false,"params":{"TILE":32},"seconds":0.5}]})";

}  // namespace

TEST_CASE("a build that may read a file, or the date, is not cached", "[core]") {
  using futhark_rt::core::is_self_contained;
  CHECK(is_self_contained({"// include/a.fut\n#include <cuda_fp16.h>\n", {"-DA=1 -D B", "-cl-std=CL2.0"}}));
  for (const char* source : {"#include \"k.h\"", " #\tinclude <k.h>", "#inc\\\r\nlude K", "%:include K",
                             "#/**/include K", "#if __has_include(K)", "__TIME__"})
    CHECK_FALSE(is_self_contained({source, {}}));
  for (const char* option : {"-I.", "-DA -include k.h", "--pre-include=k.h", "@options", "-DA=__DATE__"})
    CHECK_FALSE(is_self_contained({"", {option}}));
}

TEST_CASE("any damage to a cache entry is a miss", "[core]") {
  const std::string key = digest({"source"});
  const std::string entry = encode_cache_entry(key, "machine code");
  CHECK(decode_cache_entry(key, entry) == "machine code");
  CHECK_FALSE(decode_cache_entry(digest({"sour", "ce"}), entry));
  for (size_t i = 0; i < entry.size(); ++i) {
    std::string flipped = entry;
    flipped[i] ^= 1;
    REQUIRE_FALSE(decode_cache_entry(key, flipped));
    REQUIRE_FALSE(decode_cache_entry(key, entry.substr(0, i)));
  }
}

TEST_CASE("the cache is private, bounded, and leaves other files alone", "[core]") {
  const TempDir dir;
  const std::string folder = dir / "new/cache";
  const auto cache = [&](int i) { return KernelCache(folder, "", digest({std::to_string(i)})); };
  cache(0).store("first");
  support::write(folder + "/notes.txt", std::string(9000, 'n'));
  CHECK(std::filesystem::status(folder).permissions() == std::filesystem::perms::owner_all);
  for (int i = 1; i < 6; ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(12));  // past the granularity of file times
    cache(i).store(std::string(1000, 'x'), 2500);
  }
  CHECK_FALSE(cache(0).load());
  CHECK_FALSE(cache(3).load());
  CHECK(cache(4).load());
  CHECK(support::read(folder + "/notes.txt").size() == 9000);

  chmod(folder.c_str(), 0777);
  CHECK_FALSE(cache(5).load());
  const KernelCache unwritable(folder + "/notes.txt/below", "", "key");
  unwritable.store("anything");
  CHECK_FALSE(unwritable.load());
}

TEST_CASE("a look-up tells found, not found, stale and corrupt apart", "[core]") {
  const TempDir dir;
  const auto find = [&](const DeviceInfo& device, const TuningKey& key) {
    return TuningStore(dir.path(), device).find(key);
  };
  CHECK(find(kDevice, kKey).outcome == FUTHARK_RT_NOT_FOUND);
  support::write(dir / "tuning.json", kStoreV1);
  CHECK(find(kDevice, kKey).params == Params{{"TILE", 32}});
  CHECK(find(kDevice, TuningKey::of("gemm", 4, 0, 1 << 20, 4096)).outcome == FUTHARK_RT_NOT_FOUND);
  CHECK(find(kDevice, TuningKey::of("gemm", 4, 0, 1 << 26, 4000)).outcome == FUTHARK_RT_NOT_FOUND);
  CHECK(find({"cuda", "card", "card, driver 2"}, kKey).outcome == FUTHARK_RT_STALE);
  const std::string head = R"({"format": "futhark-rt-tuning", "version": )";
  for (const std::string& bad :
       {std::string(kStoreV1).substr(0, 90), std::string("[]"), std::string(100'000, '['),
        head + "2, \"entries\": []}", head + "1}", head + "1, \"entries\": {}}",
        head + "1, \"entries\": [3]}", head + "1, \"entries\": [{}]}"}) {
    support::write(dir / "tuning.json", bad);
    CHECK(find(kDevice, kKey).outcome == FUTHARK_RT_CORRUPT);
  }

  TuningStore(dir.path(), kDevice).save(kKey, {{"TILE", 8}}, 1);
  CHECK(find(kDevice, kKey).params == Params{{"TILE", 8}});
  CHECK(dir.files()[1] == support::Has{"tuning.json.unreadable"});
}

TEST_CASE("writers of the store lose none of each other's entries", "[core][threads]") {
  const TempDir dir;
  std::vector<std::thread> writers(6);
  for (int64_t flags = 0; std::thread & writer : writers)
    writer = std::thread([&, own = flags++] {
      TuningStore(dir.path(), kDevice).save(TuningKey::of("k", 4, own, 1, 1), {{"N", own}}, 1);
    });
  for (std::thread& writer : writers) writer.join();
  for (int64_t flags = 0; flags < 6; ++flags)
    CHECK(TuningStore(dir.path(), kDevice).find(TuningKey::of("k", 4, flags, 1, 1)).params ==
          Params{{"N", flags}});
}

TEST_CASE("the search finds the best, skips the wrong, and distrusts a fluke", "[core]") {
  const std::vector<int64_t> values{1, 2, 3, 4};
  const auto bowl = [](const Candidate& c) {
    return c[0] == 4 ? -1.0 : static_cast<double>(10 - c[0] + std::abs(c[1] - 2));
  };
  CHECK(search({1, 4}, {values, values}, 1e9, bowl).best == Candidate{3, 2});
  CHECK(search({1, 4}, {values, values}, 0, bowl).best == Candidate{1, 4});

  bool lucky = true;
  CHECK(search({1}, {values}, 1e9, [&](const Candidate& c) {
          return c[0] == 3 && std::exchange(lucky, false) ? 1.0 : 2.0;
        }).best == Candidate{1});
  CHECK_FAILS_WITH(search({1}, {values}, 1e9, [](const Candidate&) { return -1.0; }),
                   "rejected every candidate");
}

TEST_CASE("a tuning store that others can write is not read", "[core]") {
  const TempDir dir;
  support::write(dir / "tuning.json", kStoreV1);
  const std::string open_to_all = GENERATE(".", "tuning.json");
  chmod((dir / open_to_all).c_str(), 0777);
  TuningStore store(dir.path(), kDevice);
  CHECK(store.find(kKey).params.empty());
  CHECK(store.dump() == support::Has{"other users can write"});
}

TEST_CASE("a host copy and a device copy of one shape are tuned apart", "[core]") {
  using Site = CopyTuning::Site;
  DeviceInfo gpu = kDevice;
  gpu.has_own_memory = true;
  gpu.max_block_threads = 1024;
  const Params none;
  CopyTuning tuning(none, Settings(), gpu);
  const std::vector<int64_t> shape{1024, 1024}, rows{1024, 1}, columns{1, 1024};
  const futhark_rt::lmad::Plan plan(4, shape, {0, rows}, {0, columns});
  CHECK(tuning.key_of(plan, Site::host) != tuning.key_of(plan, Site::device));
  CHECK(tuning.key_of(plan, Site::device) == CopyTuning::key_of(plan));
  CHECK(std::string(tuning.searchable(plan, Site::host).defaults.at(0).name) == "copy.src_run_bytes");
  CHECK(tuning.searchable(plan, Site::between).defaults.empty());
}
