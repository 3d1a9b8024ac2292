#include "core/profile/report.hpp"

#include <algorithm>

#include "core/files.hpp"
#include "core/json_text.hpp"
#include "core/profile/spans.hpp"

namespace futhark_rt::core {
namespace {

constexpr int kReportVersion = 1;

std::string microseconds(int64_t ns) { return fmt::format("{:.3f}", static_cast<double>(ns) / 1000); }

std::string details_of(const CopyDetails& copy) {
  const auto list = [&](int64_t lmad::Dim::*field) {
    std::string text;
    for (auto dim = copy.dims.rbegin(); dim != copy.dims.rend(); ++dim)
      text += fmt::format("{}{}", text.empty() ? "" : ",", (*dim).*field);
    return text;
  };
  int64_t bytes = copy.element;
  for (const lmad::Dim& dim : copy.dims) bytes *= dim.extent;
  return fmt::format(
      R"({{"kind":"{}","bytes":{},"element_bytes":{},"shape":[{}],"dst_strides":[{}],"src_strides":[{}]}})",
      name_of(copy.kind), bytes, copy.element, list(&lmad::Dim::extent), list(&lmad::Dim::dst),
      list(&lmad::Dim::src));
}

std::string details_of(const LaunchDetails& launch, const char* name) {
  const auto &grid = launch.grid, &block = launch.block;
  std::string json = fmt::format(R"({{"kernel":{},"grid":[{},{},{}],"block":[{},{},{}],"shared memory":{})",
                                 json_string(name), grid[0], grid[1], grid[2], block[0], block[1], block[2],
                                 launch.shared_bytes);
  if (launch.registers != 0) json += fmt::format(R"(,"registers":{})", launch.registers);
  if (launch.spilled_bytes != 0) json += fmt::format(R"(,"spilled_bytes":{})", launch.spilled_bytes);
  if (launch.resident_blocks != 0) json += fmt::format(R"(,"resident_blocks":{})", launch.resident_blocks);
  if (!launch.variant.empty()) json += R"(,"variant":)" + json_string(launch.variant);
  return json + '}';
}

std::string details_of(const Event& event, int64_t origin) {
  if (!event.details) return "{}";
  if (const auto* copy = std::get_if<CopyDetails>(event.details.get())) return details_of(*copy);
  if (const auto* launch = std::get_if<LaunchDetails>(event.details.get()))
    return details_of(*launch, event.name);
  if (const auto* loop = std::get_if<LoopDetails>(event.details.get()))
    return fmt::format(R"({{"variant":{}}})", json_string(loop->variant));
  const auto& span = std::get<SpanDetails>(*event.details);
  return fmt::format(R"({{"host_duration":{},"device_duration":{},"device_start":{},"device_end":{}}})",
                     microseconds(span.host_length), microseconds(span.device_length),
                     microseconds(span.device_start - origin), microseconds(span.device_end - origin));
}

const char* timing_of(const RunSummary& run, const std::vector<Event>& events) {
  if (!run.device.has_own_memory) return "host";
  if (run.debugging) return "debugging";
  const bool stamps = std::any_of(events.begin(), events.end(), [](const Event& event) {
    const auto* launch = std::get_if<LaunchDetails>(event.details.get());
    return launch != nullptr && launch->stamped;
  });
  return stamps ? "stamps" : "driver";
}

const char* provenance_of(const Event& event) {
  return event.provenance != nullptr ? event.provenance : "unknown";
}

std::string event_json(const Event& event, int64_t origin) {
  constexpr std::array kCategories{"startup", "compile", "entry", "span",
                                   "task",    "kernel",  "copy",  "transfer"};
  const std::string provenance = json_string(provenance_of(event));
  const bool queued = event.lane == kQueueLane;
  return fmt::format(
      R"({{"name":{},"category":"{}","provenance":{},"description":{},"start":{},"duration":{},"lane":"{}"{},"details":{}}})",
      json_string(event.name), kCategories[static_cast<size_t>(event.category)], provenance, provenance,
      microseconds(event.start - origin), microseconds(event.length),
      queued ? "queue" : fmt::format("thread {}", event.lane),
      queued ? R"(,"queued_after":)" + microseconds(std::max<int64_t>(event.issue.after - origin, 0)) : "",
      details_of(event, origin));
}

}  // namespace

std::string write_report(const RunSummary& run, Sink::Contents contents) {
  add_device_time_to_spans(contents.events);
  const DeviceInfo& device = run.device;
  std::string json = fmt::format(
      R"({{"format":"futhark-rt-report","version":{},"backend":{},"device":{},"device_units":{},"dropped_events":{},)"
      R"("device_is_cpu":{},"device_threads":{},"timing":"{}","kernel_cache":"{}",)",
      kReportVersion, json_string(device.backend), json_string(device.name), device.units, contents.dropped,
      device.is_cpu, device.resident_threads, timing_of(run, contents.events), run.kernel_cache);
  if (!run.incomplete.empty()) json += fmt::format(R"("incomplete":{},)", json_string(run.incomplete));
  if (!run.tuning.empty()) json += fmt::format(R"("tuning":{},)", run.tuning);
  json += R"("memory":{)";
  for (const SpaceSummary& space : run.spaces)
    append_item(json, fmt::format(R"("{}":{})", space.name, space.stats.peak));
  json += R"(},"pools":{)";
  for (const SpaceSummary& space : run.spaces)
    append_item(
        json, fmt::format(
                  R"("{}":{{"hits":{},"misses":{}{}}})", space.name, space.stats.hits, space.stats.misses,
                  space.stats.spilled > 0 ? fmt::format(R"(,"spilled_bytes":{})", space.stats.spilled) : ""));
  json += R"(},"memory_samples":[)";
  for (const MemorySample& sample : contents.samples)
    append_item(json, fmt::format(R"({{"time":{},"space":"{}","bytes":{},"change":{},"block":{}}})",
                                  microseconds(sample.time - run.origin), sample.space, sample.bytes,
                                  sample.change, sample.block));
  json += R"(],"events":[)";
  for (const Event& event : contents.events) append_item(json, event_json(event, run.origin));
  json += "]}";
  return json;
}

std::string save_report(const std::string& path, std::string_view report) {
  const std::filesystem::path wanted(path);
  for (int number = 0;; ++number) {
    std::filesystem::path candidate = wanted;
    if (number != 0) candidate.replace_extension(fmt::format("{}{}", number, wanted.extension().string()));
    if (write_atomically(candidate, report, Visibility::umask, IfExists::keep_unless_empty)) return candidate;
  }
}

std::string describe(const Event& event) {
  return fmt::format("{} at {}{} {}", event.name, provenance_of(event),
                     event.length != 0 ? fmt::format(", {} us", microseconds(event.length)) : "",
                     event.details ? details_of(event, 0) : "");
}

}  // namespace futhark_rt::core
