// What a binding for another language needs: its own errors, deleters, events and streams.
#include <cstddef>
#include <thread>

#include "support/support.hpp"

using namespace futhark_rt;
using support::Has;

namespace {

void count_release(void* count) { ++*static_cast<int*>(count); }

using OwnedEvent = std::unique_ptr<futhark_rt_event, void (*)(futhark_rt_event*)>;

OwnedEvent new_event(const Context& context) {
  futhark_rt_event* event = nullptr;
  REQUIRE(futhark_rt_event_new(context.get(), &event) == FUTHARK_RT_OK);
  return {event, futhark_rt_event_free};
}

}  // namespace

TEST_CASE("each thread collects the error of its own call", "[api][threads]") {
  const Context context;
  futhark_rt_buffer* buffer = nullptr;
  CHECK(futhark_rt_buffer_new(context.get(), FUTHARK_RT_HOST, SIZE_MAX, &buffer) == FUTHARK_RT_OUT_OF_MEMORY);
  std::string before;
  std::string after;
  std::thread([&] {
    before = detail::adopt(futhark_rt_take_call_error(context.get()));
    futhark_rt_parallel_for(context.get(), 1, nullptr, nullptr);
    after = detail::adopt(futhark_rt_take_call_error(context.get()));
  }).join();
  CHECK(before.empty());
  CHECK(after == Has{"null pointer"});
  CHECK(detail::adopt(futhark_rt_take_call_error(context.get())) == Has{"out of memory"});
  CHECK(futhark_rt_take_call_error(context.get()) == nullptr);
  CHECK(futhark_rt_take_error(context.get()) == nullptr);
}

TEST_CASE("adopted memory goes back once, and never after a failure", "[api]") {
  for (const std::string& backend : support::available()) {
    INFO(backend);
    const Context context(Config().set("backend", backend));
    const Buffer memory = context.allocate(FUTHARK_RT_DEVICE, 64);
    int released = 0;
    futhark_rt_buffer* buffer = nullptr;
    CHECK(futhark_rt_buffer_adopt(context.get(), FUTHARK_RT_DEVICE, 0, 64, count_release, &released,
                                  &buffer) == FUTHARK_RT_INVALID_ARGUMENT);
    REQUIRE(futhark_rt_buffer_adopt(context.get(), FUTHARK_RT_DEVICE, memory.handle(), 64, count_release,
                                    &released, &buffer) == FUTHARK_RT_OK);
    CHECK(futhark_rt_buffer_handle(buffer) == memory.handle());
    CHECK(released == 0);
    futhark_rt_buffer_free(buffer);
    CHECK(futhark_rt_sync(context.get()) == FUTHARK_RT_OK);
    CHECK(released == 1);
  }
}

TEST_CASE("events are in order, and belong to one context", "[api]") {
  for (const std::string& backend : support::available()) {
    INFO(backend);
    const Context context(Config().set("backend", backend));
    const Buffer a = context.allocate(FUTHARK_RT_DEVICE, 1 << 20);
    const Buffer b = context.allocate(FUTHARK_RT_DEVICE, 1 << 20);
    const OwnedEvent before = new_event(context);
    context.copy(a.view<char>({1 << 20}), b.view<char>({1 << 20}));
    const OwnedEvent after = new_event(context);
    int64_t nanoseconds = 0;
    CHECK(futhark_rt_event_wait(after.get()) == FUTHARK_RT_OK);
    CHECK(futhark_rt_event_elapsed(before.get(), after.get(), &nanoseconds) == FUTHARK_RT_OK);
    CHECK(nanoseconds > 0);

    const Context other;
    CHECK(futhark_rt_event_elapsed(before.get(), new_event(other).get(), &nanoseconds) ==
          FUTHARK_RT_INVALID_ARGUMENT);
    CHECK(detail::adopt(futhark_rt_take_error(context.get())) == Has{"different contexts"});

    const futhark_rt_status ordered = backend == "cuda" ? FUTHARK_RT_OK : FUTHARK_RT_UNAVAILABLE;
    CHECK(futhark_rt_order_after_stream(context.get(), nullptr) == ordered);
    CHECK(futhark_rt_order_before_stream(context.get(), nullptr) == ordered);
    CHECK(context.info().cuda_ordinal == (backend == "cuda" ? 0 : -1));
  }
}

TEST_CASE("a struct of another size is refused, and not written to", "[api]") {
  const Context context(Config().set("backend", "c"));
  futhark_rt_device_info info{};
  for (const size_t size : {size_t{0}, sizeof info - 8, sizeof info + 8}) {
    info.struct_size = size;
    CHECK(futhark_rt_get_device_info(context.get(), &info) == FUTHARK_RT_INVALID_ARGUMENT);
    CHECK(detail::adopt(futhark_rt_take_error(context.get())) == Has{"info: struct_size is"});
    CHECK(info.backend == nullptr);
  }
}
