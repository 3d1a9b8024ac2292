// What a profile is made of.
#pragma once

#include <array>
#include <chrono>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "lmad/plan.hpp"

namespace futhark_rt::core {

inline int64_t now_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

enum class Category : uint8_t { startup, compile, entry, span, task, kernel, copy, transfer };

struct CopyDetails {
  explicit CopyDetails(const lmad::Plan& plan)
      : kind(plan.kind()),
        element(plan.layout().element),
        dims(plan.layout().dims.begin(), plan.layout().dims.end()) {
    for (lmad::Dim& dim : dims) dim.dst = plan.conversion().scaled(dim.dst);
  }

  lmad::Kind kind;
  int64_t element;
  std::vector<lmad::Dim> dims;
};

struct LaunchDetails {
  std::array<int64_t, 3> grid;
  std::array<int64_t, 3> block;
  int64_t shared_bytes;
  // Each of these three is 0 where the driver does not say.
  int64_t registers = 0;        // of one thread
  int64_t spilled_bytes = 0;    // of one thread's variables that live in memory
  int64_t resident_blocks = 0;  // of this shape, that one unit holds at once
  bool stamped = false;         // timed by the kernel itself, not by the driver
  std::string variant{};        // which build of the kernel ran; empty for the plain one
  bool operator==(const LaunchDetails&) const = default;
};

// Of a span that queued device work.
struct SpanDetails {
  int64_t host_length;
  int64_t device_start;
  int64_t device_end;
  int64_t device_length;  // without the gaps between its operations
};

// Of a loop on the host.
struct LoopDetails {
  std::string variant;  // those that ran in it, joined by '+'
};

using Details = std::variant<CopyDetails, LaunchDetails, SpanDetails, LoopDetails>;

// Where device work came from. Reading the clock at each launch would cost too much, so `after` is when that
// thread last began or ended a span, or allocated or freed memory.
struct Issue {
  int64_t after = 0;
  int32_t lane = 0;
};

inline constexpr int32_t kQueueLane = 0;

// Names and provenances outlive the context.
struct Event {
  Category category;
  const char* name;
  const char* provenance = nullptr;
  int64_t start = 0;
  int64_t length = 0;
  std::shared_ptr<const Details> details{};
  int32_t lane = kQueueLane;  // otherwise a thread's id
  Issue issue{};              // for work on the queue; the log fills it in
};

struct MemorySample {
  const char* space;
  int64_t time;
  int64_t bytes;    // in use afterwards
  int64_t change;   // the size of the block, negative if it was freed
  uintptr_t block;  // its handle
};

}  // namespace futhark_rt::core
