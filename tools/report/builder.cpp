#include "report/builder.hpp"

#include <fmt/format.h>

#include <cmath>
#include <utility>

namespace futhark_rt::tools {

void RawEvent::clear() {
  for (std::string* text : {&name, &location, &category, &lane}) text->clear();
  start = duration = std::nullopt;
  bytes = device_start = device_end = 0;
  queued_after = host_duration = -1;
  launch = {};
  has_name = transposes = false;
}

uint32_t ProfileBuilder::centre_of(const RawEvent& event) {
  key_.assign(event.name).append(1, '\0').append(event.location).append(1, '\0').append(event.category);
  const auto [found, is_new] = centre_index_.try_emplace(key_, profile_.centres.size());
  if (is_new)
    profile_.centres.push_back({event.name, event.location, event.category, benchmark_, event.name});
  return found->second;
}

uint32_t ProfileBuilder::lane_of(const std::string& name) {
  const auto [found, is_new] = lane_index_.try_emplace(name, profile_.lanes.size());
  if (is_new) profile_.lanes.push_back(name.empty() ? "events" : name);
  return found->second;
}

void ProfileBuilder::add_event(const RawEvent& event) {
  ++profile_.event_count;
  profile_.has_timestamps &= event.start.has_value();
  const uint32_t index = centre_of(event);
  const double duration = event.duration.value_or(0);
  Centre& centre = profile_.centres[index];
  ++centre.count;
  centre.total += duration;
  if (event.launch.blocks > 0 && duration >= centre.maximum) centre.longest_launch = event.launch;
  if (event.launch.blocks == 0 && !event.launch.variant.empty()) centre.variant = event.launch.variant;
  centre.maximum = std::max(centre.maximum, duration);
  centre.bytes += event.bytes;
  if (event.transposes || event.name.find("map_transpose") != std::string::npos)
    centre.transposing += duration;

  const Interval interval{clock_offset_ + event.start.value_or(0),
                          event.host_duration >= 0 ? event.host_duration : duration,
                          index,
                          lane_of(event.lane),
                          event.bytes,
                          static_cast<float>(event.launch.blocks)};
  profile_.events.push_back(interval);
  latest_ = std::max(latest_, interval.end());
  if (event.queued_after >= 0) profile_.queued.emplace_back(clock_offset_ + event.queued_after, index);
  if (event.device_end > event.device_start && clock_offset_ + event.device_end > interval.end())
    profile_.events.push_back({clock_offset_ + event.device_start, event.device_end - event.device_start,
                               index, lane_of(event.lane + ", queued"), 0, 0, Part::queued});
}

void ProfileBuilder::add_sample(const std::string& space, Sample sample) {
  std::vector<Sample>& samples = profile_.memory[space];
  if (std::isnan(sample.change)) sample.change = sample.bytes - (samples.empty() ? 0 : samples.back().bytes);
  sample.time += clock_offset_;
  samples.push_back(sample);
}

void ProfileBuilder::begin_benchmark(const std::string& name) {
  benchmark_ = name;
  profile_.benchmarks.emplace(name, "");
  centre_index_.clear();
  events_before_benchmark_ = profile_.event_count;
  clock_offset_ = latest_;
}

void ProfileBuilder::end_benchmark() {
  const std::vector<double> runs = std::exchange(runs_, {});
  if (profile_.event_count == events_before_benchmark_) {
    if (runs.empty()) fail_benchmark(benchmark_, "it has no runs");
    for (const double time : runs) add_event({.name = benchmark_, .category = "run", .duration = time});
  }
  benchmark_.clear();
  centre_index_.clear();
}

void ProfileBuilder::fail_benchmark(const std::string& name, const std::string& reason) {
  std::string& failure = profile_.benchmarks[name];
  if (!failure.empty()) return;
  failure = reason.empty() ? "no reason is given" : reason;
  profile_.notes.push_back(fmt::format("{} failed: {}", name, failure));
}

}  // namespace futhark_rt::tools
