// The C ABI: events, reports and the log.
#include <futhark_rt/glue/binding.h>

#include "core/abi/boundary.hpp"
#include "core/loops/run.hpp"

using namespace futhark_rt;
using namespace futhark_rt::core;

namespace {

// The begin of a span that nobody was listening to.
constexpr int64_t kUnrecorded = -1;

void end_span(futhark_rt_context* context, Category category, const char* name, int64_t begin) {
  Context* c = started(context);
  if (c == nullptr || name == nullptr) return;
  c->backend().pop_range();
  if (begin != kUnrecorded) c->events().end_span(category, name, begin);
}

futhark_rt_status report(futhark_rt_context* context, std::optional<std::pair<int64_t, int64_t>> peaks,
                         char** out) {
  if (out != nullptr) *out = nullptr;
  return with_context(context, [&](Context& c) {
    char*& result = required(out, "out");
    result = to_c_string(c.report(peaks));
  });
}

}  // namespace

int64_t futhark_rt_now() { return now_ns(); }

bool futhark_rt_is_recording(futhark_rt_context* context) {
  Context* c = started(context);
  return c != nullptr && c->events().active_sinks();
}

void futhark_rt_record(futhark_rt_context* context, const char* name, const char* provenance, int64_t begin,
                       int64_t end) {
  Context* c = started(context);
  if (c == nullptr) return;
  Event event{Category::task, name, provenance, begin, end - begin};
  best_effort([&] {
    if (std::string variants = take_variants_run(); !variants.empty())
      event.details = std::make_shared<const Details>(LoopDetails{std::move(variants)});
  });
  c->events().add_here(std::move(event));
}

int64_t futhark_rt_span_begin(futhark_rt_context* context, const char* name) {
  Context* c = started(context);
  if (c == nullptr || name == nullptr) return kUnrecorded;
  c->backend().push_range(name);
  return c->events().active_sinks() ? c->events().begin_span(name) : kUnrecorded;
}

void futhark_rt_span_end(futhark_rt_context* context, const char* name, int64_t begin) {
  end_span(context, Category::span, name, begin);
}

int64_t futhark_rt_entry_begin(futhark_rt_context* context, const char* name) {
  const int64_t begin = futhark_rt_span_begin(context, name);
  if (Context* c = started(context); c != nullptr && name != nullptr) c->backend().note_entry();
  return begin;
}

void futhark_rt_entry_end(futhark_rt_context* context, const char* name, int64_t begin) {
  end_span(context, Category::entry, name, begin);
}

void futhark_rt_pause_profiling(futhark_rt_context* context, int paused) {
  if (Context* c = started(context)) c->events().pause(paused != 0);
}

int futhark_rt_keep_events(futhark_rt_context* context, int keeps) {
  Context* c = started(context);
  return static_cast<int>(c != nullptr && c->events().keep_report(keeps != 0));
}

futhark_rt_status futhark_rt_report(futhark_rt_context* context, char** out) {
  return report(context, std::nullopt, out);
}

futhark_rt_status futhark_rt_program_report(futhark_rt_context* context, int64_t host_peak,
                                            int64_t device_peak, char** out) {
  return report(context, std::pair(host_peak, device_peak), out);
}

extern "C" FUTHARK_RT_API bool futhark_rt_writes_profile(futhark_rt_context* context) {
  Context* c = started(context);
  return c != nullptr && !c->settings().profile_file.empty();
}

extern "C" FUTHARK_RT_API void futhark_rt_abandon(futhark_rt_context* context, const char* reason) {
  if (Context* c = started(context)) c->abandon(reason != nullptr ? reason : "the context was abandoned");
}

void futhark_rt_set_log_file(futhark_rt_context* context, FILE* file) {
  if (Context* c = started(context)) c->log().set_file(file);
}
