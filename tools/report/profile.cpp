#include "report/profile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace futhark_rt::tools {
namespace {

// The length of a union of intervals that arrive in order of their start.
struct Coverage {
  double length = 0;
  double end = -HUGE_VAL;

  void add(const Interval& event) {
    const double stop = event.start + event.duration;
    length += event.start >= end ? event.duration : std::max(stop - end, 0.0);
    end = std::max(end, stop);
  }
};

// Assumed where a report does not give the device's size; few GPUs have fewer units.
constexpr double kUsualUnits = 16;

}  // namespace

std::vector<const Centre*> Profile::ranked() const {
  std::vector<const Centre*> order;
  order.reserve(centres.size());
  for (const Centre& centre : centres) order.push_back(&centre);
  std::stable_sort(order.begin(), order.end(),
                   [](const Centre* a, const Centre* b) { return a->total > b->total; });
  return order;
}

void settle(Profile& profile) {
  if (profile.has_timestamps) {
    std::sort(profile.events.begin(), profile.events.end(), [](const Interval& a, const Interval& b) {
      return a.start != b.start ? a.start < b.start : a.duration > b.duration;
    });
  } else {
    double now = 0;
    for (Interval& event : profile.events) {
      event.start = now;
      now += event.duration;
    }
    profile.notes.emplace_back("This report has no timestamps, so its events are laid end to end.");
  }
  if (profile.dropped_events > 0)
    profile.notes.push_back(
        fmt::format("{} events were dropped at the cap (FUTHARK_RT_PROFILE_LIMIT), so totals are too low.",
                    profile.dropped_events));

  std::vector<Coverage> by_centre(profile.centres.size());
  Coverage busy;
  Coverage starting;
  for (const Interval& event : profile.events) {
    Centre& centre = profile.centres[event.centre];
    by_centre[event.centre].add(event);
    centre.covered = by_centre[event.centre].length;
    busy.add(event);
    if (centre.is_startup()) starting.add(event);
    if (event.blocks > 0 && event.blocks < (profile.device_units > 0 ? profile.device_units : kUsualUnits)) {
      ++centre.small_launches;
      centre.small_launch_time += event.duration;
    }
  }
  profile.busy = busy.length;
  profile.working = std::max(busy.length - starting.length, 0.0);
  for (auto& [space, samples] : profile.memory)
    std::stable_sort(samples.begin(), samples.end(),
                     [](const Sample& a, const Sample& b) { return a.time < b.time; });
}

std::string time_text(double microseconds) {
  const double size = std::abs(microseconds);
  if (size >= 1e6) return fmt::format("{:.4g} s", microseconds / 1e6);
  return size >= 1e3 ? fmt::format("{:.2f} ms", microseconds / 1e3) : fmt::format("{:.1f} us", microseconds);
}

std::string bytes_text(double bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  const int power = std::min(static_cast<int>(std::log2(bytes) / 10), 4);
  return fmt::format("{:.1f} {}iB", std::ldexp(bytes, -10 * power), " KMGT"[power]);
}

}  // namespace futhark_rt::tools
