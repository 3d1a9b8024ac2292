// What stands out in a profile. Each rule adds up one kind of cost, and points at its largest part.
#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "report/profile.hpp"

namespace futhark_rt::tools {
namespace {

constexpr double kNotableShare = 0.05;
constexpr int64_t kLoopCount = 10;

struct Cost {
  double time = 0;
  int64_t count = 0;
  double bytes = 0;
  const Centre* largest = nullptr;
};

// `part` gives the time and the count of a centre's events that are of this kind.
Cost add_up(const Profile& profile, const std::function<std::pair<double, int64_t>(const Centre&)>& part) {
  Cost cost;
  std::pair<bool, double> best{false, -1};
  for (const Centre& centre : profile.centres) {
    const auto [time, count] = part(centre);
    if (count == 0) continue;
    cost.time += time;
    cost.count += count;
    cost.bytes += centre.bytes;
    const std::pair rank(!centre.location.empty(),
                         time);  // a place in the source is what the reader can act on
    if (rank > best) cost.largest = &centre;
    best = std::max(best, rank);
  }
  return cost;
}

Cost add_up_where(const Profile& profile, bool (*matches)(const Centre&)) {
  return add_up(profile, [&](const Centre& c) { return std::pair(c.total, matches(c) ? c.count : 0); });
}

}  // namespace

std::vector<Finding> findings_of(const Profile& profile) {
  std::vector<Finding> findings;
  const auto figure = [](const Cost& cost, double whole, std::string_view of) {
    return fmt::format("{} ({:.0f}% of {})", time_text(cost.time),
                       whole > 0 ? std::min(100 * cost.time / whole, 100.0) : 0, of);
  };
  const auto of_work = [&](const Cost& cost) { return figure(cost, profile.working, "the work"); };
  const auto notable = [](const Cost& cost, double whole) {
    return cost.time > 0 && cost.time >= kNotableShare * whole;
  };
  const auto add = [&](const char* kind, const Cost& cost, std::string text) {
    findings.push_back({kind, std::move(text), cost.largest->location});
  };

  const Cost transposes = add_up(
      profile, [](const Centre& c) { return std::pair(c.transposing, c.transposing > 0 ? c.count : 0); });
  if (notable(transposes, profile.working))
    add("transposes", transposes,
        fmt::format("Transposes take {}. Storing the array the other way round would avoid them.",
                    of_work(transposes)));

  const Cost reads = add_up_where(profile, [](const Centre& c) {
    return c.name.ends_with("copy_scalar_from_dev") && c.count >= kLoopCount;
  });
  if (reads.count > 0)
    add("scalar_reads", reads,
        fmt::format("{} scalar reads from the device each stall the host until the queue is empty; the reads "
                    "alone take {}.",
                    reads.count, of_work(reads)));

  const Cost small =
      add_up(profile, [](const Centre& c) { return std::pair(c.small_launch_time, c.small_launches); });
  if (notable(small, profile.working))
    add("small_launches", small,
        fmt::format("{} launches have too few blocks to fill the device, and take {}.", small.count,
                    of_work(small)));

  const Cost transfers = add_up_where(profile, [](const Centre& c) {
    return c.name.ends_with("copy_host_to_dev") || c.name.ends_with("copy_dev_to_host");
  });
  if (notable(transfers, profile.working))
    add("transfers", transfers,
        fmt::format("Transfers between host and device take {}{}.", of_work(transfers),
                    transfers.bytes > 0 ? fmt::format(", for {}", bytes_text(transfers.bytes)) : ""));

  const Cost compiling = add_up_where(
      profile, [](const Centre& c) { return c.category == "compile" && c.name.starts_with("compile"); });
  if (notable(compiling, profile.busy))
    add("compiling", compiling,
        fmt::format("Compiling kernels takes {}. The kernel cache spares the next run this.",
                    figure(compiling, profile.busy, "the run")));
  return findings;
}

}  // namespace futhark_rt::tools
