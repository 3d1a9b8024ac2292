// Where events and memory samples wait for a report.
#pragma once

#include <atomic>
#include <mutex>

#include "core/profile/event.hpp"

namespace futhark_rt::core {

// The calling thread's id.
int32_t thread_lane();

// Holds up to `limit` records. Threads mostly write to different shards, so recording does not serialise
// them. A loop ends after the events inside it, which may have filled the sink, so a long event of the host
// takes the place of the latest other one.
class Sink {
 public:
  struct Contents {
    std::vector<Event> events;
    std::vector<MemorySample> samples;
    int64_t dropped = 0;
  };

  explicit Sink(int64_t limit) : limit_(limit), room_(limit) {}
  void add(Event&& event) noexcept;
  // Gives the sample its time, and returns that. Where samples that `may_repeat` go round in a cycle, only
  // the first round is kept.
  int64_t add(MemorySample sample, bool may_repeat) noexcept;
  // Empties the sink. Both lists come in order of time.
  Contents drain();

 private:
  // A chunk never grows once made, so recording moves nothing.
  template <class Record>
  using Chunks = std::vector<std::vector<Record>>;

  struct alignas(64) Shard {
    std::mutex mutex;
    int64_t room = 0;
    Chunks<Event> events;
    Chunks<Event> long_events;
    Chunks<MemorySample> samples;
    size_t repeatable = 0;  // of the latest samples
    int64_t dropped = 0;
  };

  Shard& own_shard() { return shards_[static_cast<size_t>(thread_lane()) % shards_.size()]; }
  // The shard must be locked.
  template <class Record>
  bool keep(Shard& shard, Chunks<Record>& chunks, Record& record, bool displaces = false) noexcept;

  int64_t limit_;
  std::atomic<int64_t> room_;
  std::array<Shard, 32> shards_;
};

}  // namespace futhark_rt::core
