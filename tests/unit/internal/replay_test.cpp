#include <cstring>

#include "backends/gpu/queue/privacy.hpp"
#include "backends/gpu/queue/replay_queue.hpp"
#include "backends/gpu/queue/transfer_list.hpp"
#include "support/support.hpp"

namespace replay_test {
namespace {

using namespace futhark_rt::core;
using futhark_rt::FunctionRef;
using Steps = std::vector<std::pair<const Kernel*, int64_t>>;

int64_t fake_time = 0;

int64_t argument_of(const futhark_rt_launch_desc& launch) {
  int64_t value = 0;
  std::memcpy(&value, launch.args[0], sizeof value);
  return value;
}

// Notes what reaches the driver. Work other than a launch has no kernel.
class FakeDriver final : public Queue {
 public:
  void write(Handle, int64_t, const std::byte*, int64_t, HostMemory) override { other(); }
  void read(std::byte*, Handle, int64_t, int64_t, HostMemory) override { other(); }
  void copy(Handle, int64_t, Handle, int64_t, int64_t) override { other(); }
  void finish() override { other(); }
  void order_with(void*, StreamOrder) override { other(); }
  std::unique_ptr<Marker> mark() override { return other(), nullptr; }
  std::unique_ptr<Fence> fence() override { return std::make_unique<FakeFence>(*this); }
  std::unique_ptr<Timer> timed(FunctionRef<void()> enqueue) override { return enqueue(), other(), nullptr; }
  std::vector<Interval> intervals(std::span<std::unique_ptr<Timer>>) override { return {}; }

  void prepare(Kernel&, const futhark_rt_launch_desc& launch) override {
    if (argument_of(launch) < 0) throw Error(FUTHARK_RT_INVALID_ARGUMENT, "a negative argument");
  }
  void launch(Kernel& kernel, const futhark_rt_launch_desc& launch) override {
    if (fails_launches) throw Error(FUTHARK_RT_FAILED, "the driver is tired");
    done.emplace_back(&kernel, argument_of(launch));
    ++calls;
  }
  std::unique_ptr<Replay> record(const Batch& batch) override {
    if (fails_recordings) throw Error(FUTHARK_RT_OUT_OF_MEMORY, "no room for a recording");
    ++recorded;
    return std::make_unique<FakeReplay>(*this, batch);
  }

  Steps done;
  int calls = 0;
  int recorded = 0;
  int updates = 0;
  size_t live_recordings = 0;
  bool fails_launches = false;
  bool fails_recordings = false;

 private:
  struct FakeFence final : Fence {
    explicit FakeFence(FakeDriver& owner) : driver(owner) {}
    void mark() override { driver.other(); }
    void wait() override {}
    FakeDriver& driver;
  };

  struct FakeReplay final : Replay {
    FakeReplay(FakeDriver& owner, const Batch& batch) : driver(owner) {
      for (size_t i = 0; i < batch.size(); ++i)
        steps.emplace_back(&batch.kernel(i), argument_of(batch.launch(i)));
      ++driver.live_recordings;
    }
    FakeReplay(const FakeReplay&) = delete;
    ~FakeReplay() override { --driver.live_recordings; }
    void update(size_t index, const Batch& batch) override {
      steps.at(index).second = argument_of(batch.launch(index));
      ++driver.updates;
    }
    void run() override {
      driver.done.insert(driver.done.end(), steps.begin(), steps.end());
      ++driver.calls;
    }
    FakeDriver& driver;
    Steps steps;
  };

  void other() { done.emplace_back(nullptr, 0); }
};

struct Rig {
  explicit Rig(bool forced = false) : queue(driver, log, forced, [] { return fake_time; }) {
    queue.allow({.hold_back = true});
  }

  void launch(size_t kernel, int64_t argument) {
    launch_with(queue, kernels.at(kernel), "step", 1, 1, argument);
    asked.emplace_back(&kernels.at(kernel), argument);
  }
  void finish() {
    queue.finish();
    asked.emplace_back(nullptr, 0);
  }

  std::array<Kernel, 40> kernels;
  Steps asked;
  FakeDriver driver;
  Log log{Config(), Settings()};
  ReplayQueue queue;
};

TEST_CASE("small transfers share a launch only if their order cannot matter", "[device]") {
  using futhark_rt::core::Transfer;
  using Kind = Transfer::Kind;
  const Transfer copy{.dst = 1000, .src = 5000, .units = 300, .width = 4};
  const auto joins = [&](const Transfer& next) {
    futhark_rt::core::TransferList list;
    return list.add(copy) && list.add(next) && list.all()[1].first_block == 2 && list.blocks() == 3;
  };
  CHECK(joins({.dst = 2200, .src = 5000, .units = 1}));
  CHECK(joins({.dst = 999, .src = 1000, .units = 1, .kind = Kind::write}));
  CHECK_FALSE(joins({.dst = 2199, .units = 1, .kind = Kind::write}));
  CHECK_FALSE(joins({.dst = 6199, .units = 1, .kind = Kind::write}));
  CHECK_FALSE(joins({.dst = 9000, .src = 993, .units = 8}));
  CHECK_FALSE(joins({.dst = 9000, .src = 8000, .units = 2, .kind = Kind::read}));
}

TEST_CASE("a loop of any period is replayed from a few recordings, with its changing arguments", "[core]") {
  const size_t period = GENERATE(1U, 2U, 7U, 37U);
  Rig rig;
  for (size_t step = 0; step < 20'000; ++step) rig.launch(step % period, static_cast<int64_t>(step));
  rig.finish();
  CHECK(rig.driver.done == rig.asked);
  CHECK(rig.driver.calls < 2000);
  CHECK(rig.driver.recorded <= 4);
}

TEST_CASE("batches whose arguments keep coming back stop being updated", "[core]") {
  Rig rig;
  const auto call = [&] {
    for (int64_t step = 0; step < 500; ++step) rig.launch(0, step);
    rig.finish();
  };
  for (int i = 0; i < 2 * Recordings::kSightingsForOwnRecording; ++i) call();
  CHECK(std::exchange(rig.driver.updates, 0) > 0);
  call();
  CHECK(rig.driver.updates == 0);
  CHECK(rig.driver.done == rig.asked);
}

TEST_CASE("launches in no pattern keep their order, and recordings stay few", "[core]") {
  const bool forced = GENERATE(false, true);
  Rig rig(forced);
  uint64_t state = 1;
  const auto random = [&](uint64_t count) {
    return ((state = state * 6364136223846793005U + 1) >> 33) % count;
  };
  for (int step = 0; step < 30'000; ++step) {
    random(8) == 0 ? rig.finish() : rig.launch(random(4), static_cast<int64_t>(random(3)));
    REQUIRE(rig.driver.live_recordings <= Recordings::kMaxKept);
  }
  rig.finish();
  CHECK(rig.driver.done == rig.asked);
  CHECK(rig.driver.recorded > 0);
  if (!forced) CHECK(rig.driver.recorded < 200);
  rig.queue.forget_kernels();
  CHECK(rig.driver.live_recordings == 0);
}

TEST_CASE("held launches reach the driver before any other work does", "[core]") {
  Rig rig(true);
  Queue& queue = rig.queue;
  const auto comes_after = [&](const auto& work) {
    rig.launch(0, 1);
    CHECK(rig.driver.done != rig.asked);
    work();
    rig.asked.emplace_back(nullptr, 0);
    CHECK(rig.driver.done == rig.asked);
  };
  comes_after([&] { queue.write(0, 0, nullptr, 0, Queue::HostMemory::ordinary); });
  comes_after([&] { queue.read(nullptr, 0, 0, 0, Queue::HostMemory::ordinary); });
  comes_after([&] { queue.copy(0, 0, 0, 0, 0); });
  comes_after([&] { queue.finish(); });
  comes_after([&] { queue.mark(); });
  comes_after([&] { queue.fence()->mark(); });
  comes_after([&] { queue.order_with(nullptr, StreamOrder::queue_first); });
  comes_after([&] { queue.timed([&] { rig.launch(1, 2); }); });

  rig.launch(0, 3);
  queue.submit();
  CHECK(rig.driver.done == rig.asked);
  rig.launch(0, 4);
  queue.allow({});
  rig.launch(1, 5);
  CHECK(rig.driver.done == rig.asked);
}

TEST_CASE("a run that was too short to replay is not held again, until it has been longer", "[core]") {
  Rig rig;
  const auto holds_first = [&](size_t length) {
    rig.launch(0, 0);
    const bool is_held = rig.driver.done != rig.asked;
    for (size_t step = 1; step < length; ++step) rig.launch(step, 0);
    rig.finish();
    return is_held;
  };
  holds_first(2);
  CHECK_FALSE(holds_first(2));
  CHECK_FALSE(holds_first(5));
  CHECK(holds_first(5));
  CHECK(rig.driver.done == rig.asked);
}

TEST_CASE("a large launch is held only once the device has other work", "[core]") {
  Rig rig;
  for (int run = 0; run < 3; ++run) {
    const size_t before = rig.driver.done.size();
    for (int64_t step = 0; step < 3; ++step) launch_with(rig.queue, rig.kernels[0], "step", 4096, 256, step);
    CHECK(rig.driver.done.size() == before + 1);
    rig.finish();
  }
}

TEST_CASE("a kernel is not held while the host goes on to work of its own", "[core]") {
  Rig rig;
  for (int step = 0; step < 100; ++step) {
    rig.launch(0, step);
    rig.launch(1, step);
    REQUIRE(rig.driver.done == rig.asked);
    fake_time += 1'000'000;
  }
}

TEST_CASE("errors of held launches are reported once, and lose no later launch", "[core]") {
  Rig rig(true);
  rig.launch(0, 1);
  CHECK_FAILS_WITH(rig.launch(0, -1), "a negative argument");
  rig.driver.fails_recordings = true;
  rig.finish();
  CHECK(rig.driver.done == rig.asked);

  rig.launch(0, 2);
  rig.driver.fails_launches = true;
  rig.queue.submit();
  rig.driver.fails_launches = false;
  CHECK_FAILS_WITH(rig.queue.finish(), "the driver is tired");
  rig.asked.pop_back();
  rig.launch(0, 3);
  rig.finish();
  CHECK(rig.driver.done == rig.asked);
}

TEST_CASE("a program's launches are held only inside its entry point, on its thread and our queue",
          "[core]") {
  Privacy privacy(false, true);
  privacy.note_launch(true);
  CHECK_FALSE(privacy.liberties().hold_back);
  privacy.begin_span();
  privacy.note_launch(true);
  CHECK(privacy.liberties().hold_back);
  bool held_for_another = true;
  std::thread([&] { held_for_another = privacy.liberties().hold_back; }).join();
  CHECK_FALSE(held_for_another);
  privacy.end_span();
  CHECK_FALSE(privacy.liberties().hold_back);

  CHECK(privacy.liberties().poll);
  privacy.note_shared();
  privacy.note_launch(false);
  CHECK_FALSE(privacy.liberties().poll);
  CHECK_FALSE(privacy.liberties().hold_back);

  for (const bool lent : {true, false}) {
    Privacy ruled_out(lent, lent);  // a lent queue, or replay switched off
    ruled_out.begin_span();
    ruled_out.note_launch(true);
    CHECK_FALSE(ruled_out.liberties().hold_back);
  }
}

}  // namespace
}  // namespace replay_test
