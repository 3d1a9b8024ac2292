#include "core/profile/events.hpp"

#include <utility>

#include "core/error.hpp"
#include "core/profile/report.hpp"

namespace futhark_rt::core {
namespace {

constexpr size_t kMaxNames = 1 << 16;
constexpr size_t kMaxOpenSpans = 1024;

struct IssueNotes {
  int64_t after = 0;
  bool has_issued = false;  // since the last sample
};
thread_local IssueNotes issue_notes;

}  // namespace

EventLog::EventLog(const Settings& settings, Log& log)
    : log_(log), report_(std::make_unique<Sink>(settings.profile_limit)), keeps_report_(settings.profile) {
  if (!settings.profile_file.empty()) file_ = std::make_unique<Sink>(settings.profile_limit);
}

Issue EventLog::issue_event() noexcept {
  issue_notes.has_issued = true;
  return {issue_notes.after, thread_lane()};
}

void EventLog::add(Event&& event, Sinks sinks) noexcept {
  event.issue = sinks.issue;
  if (sinks.log && event.category != Category::task) best_effort([&] { log_.print("{}", describe(event)); });
  if (sinks.report && sinks.file) report_->add(Event(event));
  if (sinks.report || sinks.file) (sinks.file ? file_ : report_)->add(std::move(event));
}

void EventLog::add_here(Event&& event) noexcept {
  event.lane = thread_lane();
  add(std::move(event), active_sinks());
}

void EventLog::add_sample(MemorySample sample, bool on_device) noexcept {
  const bool may_repeat = !std::exchange(issue_notes.has_issued, false) && on_device;
  if (keeps_report() && !paused_.load(std::memory_order_relaxed))
    issue_notes.after = std::max(issue_notes.after, report_->add(sample, may_repeat));
  if (file_) issue_notes.after = std::max(issue_notes.after, file_->add(sample, may_repeat));
}

int64_t EventLog::begin_span(const char* name) noexcept {
  const int64_t begin = issue_notes.after = now_ns();
  if (file_)
    best_effort([&] {
      const Event span{Category::span, intern(name), nullptr, begin, 0, {}, thread_lane()};
      const std::lock_guard lock(open_spans_mutex_);
      if (open_spans_.size() < kMaxOpenSpans) open_spans_.push_back(span);
    });
  return begin;
}

void EventLog::end_span(Category category, const char* name, int64_t begin) noexcept {
  const int64_t end = issue_notes.after = now_ns();
  if (file_) {
    const std::lock_guard lock(open_spans_mutex_);
    std::erase_if(open_spans_,
                  [&](const Event& span) { return span.start == begin && span.lane == thread_lane(); });
  }
  best_effort([&] { add_here({category, intern(name), nullptr, begin, end - begin}); });
}

void EventLog::cut_open_spans() {
  const std::lock_guard lock(open_spans_mutex_);
  const int64_t end = now_ns();
  for (Event& span : std::exchange(open_spans_, {})) {
    span.length = end - span.start;
    file_->add(std::move(span));
  }
}

const char* EventLog::intern(std::string_view name) {
  const std::lock_guard lock(names_mutex_);
  if (const auto found = names_.find(name); found != names_.end()) return found->c_str();
  return names_.size() < kMaxNames ? names_.emplace(name).first->c_str() : "(too many names)";
}

}  // namespace futhark_rt::core
