// The event log. It has two sinks: one for the program's own reports, and one for the profile file.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <set>

#include "core/log.hpp"
#include "core/profile/sink.hpp"

namespace futhark_rt::core {

class EventLog {
 public:
  // The sinks that were listening when something began; device work ends later, perhaps during a pause.
  struct Sinks {
    bool report = false;
    bool file = false;
    bool log = false;
    Issue issue{};
    explicit operator bool() const { return report || file || log; }
  };

  EventLog(const Settings& settings, Log& log);

  Sinks active_sinks() const {
    Sinks sinks{keeps_report() && !paused_.load(std::memory_order_relaxed), file_ != nullptr, log_.enabled()};
    if (sinks.report || sinks.file) sinks.issue = issue_event();
    return sinks;
  }
  bool may_record() const { return keeps_report() || file_ || log_.enabled(); }
  // Returns what it was.
  bool keep_report(bool keeps) { return keeps_report_.exchange(keeps, std::memory_order_relaxed); }
  void pause(bool paused) { paused_.store(paused, std::memory_order_relaxed); }

  void add(Event&& event, Sinks sinks) noexcept;
  // On the calling thread's lane.
  void add_here(Event&& event) noexcept;

  // A device's memory is only used by events, so nothing is lost with a cycle of samples that has none in it.
  // The steps that one launch joins make such cycles.
  void sample_memory(const char* space, bool on_device, int64_t bytes, int64_t change,
                     uintptr_t block) noexcept {
    if (keeps_report() || file_) add_sample({space, 0, bytes, change, block}, on_device);
  }

  // Returns the time, which end_span() takes back.
  int64_t begin_span(const char* name) noexcept;
  void end_span(Category category, const char* name, int64_t begin) noexcept;
  // Adds to the file's sink the spans that have not ended, as if they ended now.
  void cut_open_spans();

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
  Sink::Contents drain_report() { return report_->drain(); }
  Sink::Contents drain_file() { return file_ ? file_->drain() : Sink::Contents(); }

 private:
  bool keeps_report() const { return keeps_report_.load(std::memory_order_relaxed); }
  static Issue issue_event() noexcept;
  void add_sample(MemorySample sample, bool on_device) noexcept;

  Log& log_;
  int64_t origin_ = now_ns();
  std::unique_ptr<Sink> report_;
  std::unique_ptr<Sink> file_;
  std::atomic<bool> keeps_report_;
  std::atomic<bool> paused_ = false;
  std::mutex names_mutex_;
  std::set<std::string, std::less<>> names_;
  std::mutex open_spans_mutex_;
  std::vector<Event> open_spans_;  // kept only for the file
};

}  // namespace futhark_rt::core
