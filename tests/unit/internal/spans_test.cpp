#include "core/profile/spans.hpp"

#include "core/profile/sink.hpp"
#include "support/support.hpp"

using namespace futhark_rt::core;

TEST_CASE("a span gains the device time of what it queued, and of nothing else", "[core]") {
  const auto span = [](int64_t start, int64_t length, int32_t thread) {
    return Event{Category::span, "span", nullptr, start, length, {}, thread};
  };
  const auto kernel = [](int64_t start, int64_t length, Issue issue) {
    return Event{Category::kernel, "kernel", nullptr, start, length, {}, kQueueLane, issue};
  };
  std::vector<Event> events{span(0, 10, 1),          span(1, 5, 2),
                            kernel(4, 100, {0, 1}),  span(20, 10, 1),
                            span(40, 10, 1),         kernel(104, 50, {1, 2}),
                            kernel(154, 7, {20, 1}), kernel(161, 1000, {30, 1}),
                            span(2000, 100, 1),      kernel(2010, 20, {2000, 1})};
  add_device_time_to_spans(events);
  CHECK(events[0].length == 104);
  CHECK(events[1].length == 5 + 50);
  CHECK(events[3].length == 10 + 7);
  CHECK(events[4].length == 10);
  CHECK(events[8].length == 100);
  CHECK(std::get<SpanDetails>(*events[8].details).device_length == 20);
}

TEST_CASE("only whole rounds of memory samples that repeat are left out", "[core]") {
  const auto kept_of = [](size_t count, bool may_repeat) {
    Sink sink(1000);
    // Two arrays that take turns.
    const std::array<MemorySample, 4> round{
        {{"device", 0, 16, 8, 1}, {"device", 0, 8, -8, 2}, {"device", 0, 16, 8, 2}, {"device", 0, 8, -8, 1}}};
    for (size_t i = 0; i < count; ++i) sink.add(round.at(i % 4), may_repeat);
    sink.add({"device", 0, 108, 100, 3}, may_repeat);
    std::string blocks;
    for (const MemorySample& sample : sink.drain().samples)
      blocks.append(sample.change > 0 ? "+" : "-").append(std::to_string(sample.block));
    return blocks;
  };
  CHECK(kept_of(4000, true) == "+1-2+2-1+3");
  CHECK(kept_of(4002, true) == "+1-2+2-1+1-2+3");
  CHECK(kept_of(8, false) == "+1-2+2-1+1-2+2-1+3");
}

TEST_CASE("a full profile keeps the long loop that ends after its short copies", "[core]") {
  Sink sink(300);
  for (int64_t i = 1; i <= 1000; ++i) sink.add(Event{Category::copy, "copy", nullptr, 100 * i, 50, {}, 1});
  for (int i = 0; i < 50; ++i) sink.add(Event{Category::task, "loop", nullptr, 0, 1'000'000, {}, 1});
  const Sink::Contents kept = sink.drain();
  REQUIRE(kept.events.size() == 300);
  CHECK(kept.events[49].category == Category::task);
  CHECK(kept.events.back().start == 100 * 250);
  CHECK(kept.dropped == 750);
}
