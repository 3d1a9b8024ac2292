// The event log. It has two sinks: one for the program's own reports, and one for the profile file.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <set>
#include <variant>

#include "core/log.hpp"
#include "lmad/plan.hpp"

namespace futhark_rt::core {

inline int64_t now_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

enum class Category : uint8_t { startup, compile, entry, span, task, kernel, copy, transfer, memory };

struct CopyDetails {
  explicit CopyDetails(const lmad::Plan& plan);

  lmad::Kind kind;
  int64_t element;
  std::vector<lmad::Dim> dims;
};

struct LaunchDetails {
  std::array<int64_t, 3> grid;
  std::array<int64_t, 3> block;
  int64_t shared_bytes;
};

using Details = std::variant<CopyDetails, LaunchDetails>;

inline constexpr int32_t kQueueLane = 0;

// Names and provenances outlive the context. A memory sample has the space as its name, and bytes as its
// length.
struct Event {
  Category category;
  const char* name;
  const char* provenance = nullptr;
  int64_t start = 0;
  int64_t length = 0;
  std::shared_ptr<const Details> details{};
  int32_t lane = kQueueLane;  // otherwise a thread's id
};

// Holds up to `limit` events. Threads mostly write to different shards, so recording does not serialise them.
class Sink {
 public:
  struct Contents {
    std::vector<Event> events;
    int64_t dropped = 0;
  };

  explicit Sink(int64_t limit) : limit_(limit), room_(limit) {}
  void add(const Event& event) noexcept;
  // Empties the sink. Events come in order of their start.
  Contents drain();

 private:
  // Never grows once made, so recording moves nothing.
  using Chunk = std::vector<Event>;
  static Chunk make_chunk(size_t previous_size);

  struct alignas(64) Shard {
    std::mutex mutex;
    std::vector<Chunk> chunks;
    int64_t room = 0;
    int64_t dropped = 0;
  };

  int64_t limit_;
  std::atomic<int64_t> room_;
  std::array<Shard, 32> shards_;
};

class EventLog {
 public:
  // The sinks that were listening when something began; device work ends later, perhaps during a pause.
  struct Audience {
    bool report = false;
    bool file = false;
    bool log = false;
    explicit operator bool() const { return report || file || log; }
  };

  EventLog(const Settings& settings, Log& log);

  Audience audience() const {
    return {report_ && !paused_.load(std::memory_order_relaxed), file_ != nullptr, log_.enabled()};
  }
  bool may_record() const { return report_ || file_ || log_.enabled(); }
  void pause(bool paused) { paused_.store(paused, std::memory_order_relaxed); }

  void add(const Event& event, Audience audience) noexcept;
  // On the calling thread's lane.
  void add_here(Event event) noexcept;

  // Records how long `work` takes on this thread.
  template <class Work>
  void time(Event event, const Work& work) {
    event.start = now_ns();
    work();
    event.length = now_ns() - event.start;
    add_here(std::move(event));
  }

  // A copy of `name` that lives as long as the log.
  const char* intern(std::string_view name);

  int64_t origin() const { return origin_; }
  Sink::Contents drain_report() { return report_ ? report_->drain() : Sink::Contents(); }
  Sink::Contents drain_file() { return file_ ? file_->drain() : Sink::Contents(); }

 private:
  Log& log_;
  int64_t origin_ = now_ns();
  std::unique_ptr<Sink> report_;
  std::unique_ptr<Sink> file_;
  std::atomic<bool> paused_ = false;
  std::mutex names_mutex_;
  std::set<std::string, std::less<>> names_;
};

}  // namespace futhark_rt::core
