// Each rule here adds up one kind of cost, and points at its largest part.
#include "report/findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <optional>

namespace futhark_rt::tools {
namespace {

constexpr double kNotableShare = 0.05;

struct Cost {
  double time = 0;
  int64_t count = 0;
  double bytes = 0;
  const Centre* largest = nullptr;

  bool is_notable_in(double whole, double share = kNotableShare) const {
    return time > 0 && time >= share * whole;
  }
};

// `part` gives the time that a centre spends on this kind of cost.
Cost add_up(const Profile& profile, const std::function<double(const Centre&)>& part) {
  Cost cost;
  double best = 0;
  for (const Centre& centre : profile.centres) {
    const double time = part(centre);
    if (time <= 0) continue;
    cost.time += time;
    cost.count += centre.count;
    cost.bytes += centre.bytes;
    // A place in the source is what the reader can act on, so it wins unless it is far smaller.
    const double rank = centre.location.empty() ? time / 10 : time;
    if (rank >= best) cost.largest = &centre;
    best = std::max(best, rank);
  }
  return cost;
}

// The multicore backend's, which do not record their layout.
bool is_copy_loop(const Centre& centre) { return centre.is_loop && centre.kind == "copy"; }

bool is_code(const Centre* centre) {
  return centre->transposing == 0 && (centre->is_kernel() || (centre->is_loop && !is_copy_loop(*centre)));
}

bool reads_scalars(const Centre& centre) { return centre.name.ends_with("copy_scalar_from_dev"); }

std::optional<Finding> find_transposes(const Profile& profile) {
  const Cost cost = add_up(profile, [&](const Centre& c) {
    return is_copy_loop(c) ? c.self : (c.transposing > 0 ? c.self * c.transposing / c.total : 0);
  });
  if (!cost.is_notable_in(profile.working)) return std::nullopt;
  const bool may_be_plain = std::any_of(profile.centres.begin(), profile.centres.end(), is_copy_loop);
  return Finding{"transposes",
                 fmt::format("Transposes{} take {}.", may_be_plain ? " and other array copies" : "",
                             share_of_work(profile, cost.time)),
                 is_copy_loop(*cost.largest)
                     ? "Try using the array where it is, or storing it in the order in which it is used."
                     : "Try storing the array in the order in which it is used, or moving the transpose out "
                       "of its loop.",
                 cost.time, cost.largest};
}

std::optional<Finding> find_scalar_reads(const Profile& profile) {
  const Cost cost = add_up(profile, [](const Centre& c) {
    return reads_scalars(c) && c.count >= kManyCalls ? c.self + c.idle_after : 0;
  });
  if (cost.count == 0) return std::nullopt;
  return Finding{
      "scalar_reads",
      fmt::format("{} scalar reads from the device each wait for the queue to empty. With the idle time "
                  "after them they take {}.",
                  cost.count, share_of_work(profile, cost.time)),
      "Try testing a loop's condition less often, or keeping the value on the device.", cost.time,
      cost.largest};
}

std::optional<Finding> find_launch_gaps(const Profile& profile) {
  constexpr double kBoundShare = 0.2;
  const Cost cost = add_up(profile, [](const Centre& c) {
    return c.category != "transfer" && !reads_scalars(c) ? c.idle_after : 0;
  });
  if (cost.count < kManyCalls || !cost.is_notable_in(profile.working, kBoundShare)) return std::nullopt;
  return Finding{
      "launch_bound",
      fmt::format("The run is launch-bound: between {} operations the device waits for {}. Recording "
                  "causes a part of that.",
                  cost.count, share_of_work(profile, cost.time)),
      "Try doing more in each kernel, such as several steps of a loop or several inputs at once.", cost.time,
      cost.largest};
}

std::optional<Finding> find_small_launches(const Profile& profile) {
  // Scalar code has one thread by design, and runs on the device to spare a read.
  const auto counts = [](const Centre& c) { return c.kind != "scalar code"; };
  const Cost cost = add_up(profile, [&](const Centre& c) { return counts(c) ? c.small_launch_time : 0; });
  if (!cost.is_notable_in(profile.working)) return std::nullopt;
  int64_t launches = 0;
  for (const Centre& centre : profile.centres) launches += counts(centre) ? centre.small_launches : 0;
  return Finding{
      "small_launches",
      fmt::format("{} launches have too few blocks to fill the device, and take {}.", launches,
                  share_of_work(profile, cost.time)),
      cost.largest->kind.empty()
          ? "Try smaller blocks, or more work in each launch."
          : "Try `futhark-rt tune`, which may choose a version with more parallelism, or mapping over "
            "several inputs at once.",
      add_up(profile, [&](const Centre& c) { return counts(c) ? c.small_launch_waste : 0; }).time,
      cost.largest};
}

std::optional<Finding> find_transfers(const Profile& profile) {
  const Cost cost = add_up(profile, [](const Centre& c) {
    return c.name.ends_with("copy_host_to_dev") || c.name.ends_with("copy_dev_to_host") ? c.self : 0;
  });
  if (!cost.is_notable_in(profile.working)) return std::nullopt;
  return Finding{
      "transfers",
      fmt::format("Transfers between host and device take {}{}.", share_of_work(profile, cost.time),
                  cost.bytes > 0 ? fmt::format(", for {}", bytes_text(cost.bytes)) : ""),
      "Try keeping arrays on the device between calls, or sending smaller types.", cost.time, cost.largest};
}

// Events do not say which arrays they touch, so all work on the device may have been slowed.
std::optional<Finding> find_spilling(const Profile& profile) {
  double bytes = 0;
  for (const auto& [space, figures] : profile.pools)
    if (const auto spilled = figures.find("spilled_bytes"); spilled != figures.end())
      bytes += spilled->second;
  const Cost cost = add_up(profile, [](const Centre& c) {
    return c.is_kernel() || c.category == "copy" || c.category == "transfer" ? c.self : 0;
  });
  if (bytes <= 0 || cost.largest == nullptr) return std::nullopt;
  return Finding{
      "device_full",
      fmt::format("The device was full, and up to {} of its arrays lay in the host's memory, which it "
                  "reaches far more slowly.",
                  bytes_text(bytes)),
      "Try working on a part of the data at a time, smaller types, or freeing what else is on the device.",
      cost.time, cost.largest};
}

std::optional<Finding> find_serial_time(const Profile& profile) {
  constexpr double kSerialShare = 0.2;
  // A span of the caller's own may hold parallel loops, which are recorded only in generated code.
  const Cost cost = add_up(profile, [](const Centre& c) {
    return (c.is_loop && !is_copy_loop(c)) || c.category == "entry" ? c.serial : 0;
  });
  if (profile.has_device() || !profile.has_timestamps || profile.device_units < 2 ||
      !cost.is_notable_in(profile.working, kSerialShare))
    return std::nullopt;
  return Finding{
      "serial",
      fmt::format("Only one of {} threads is busy for {}.", profile.device_units,
                  share_of_work(profile, cost.time)),
      cost.largest->is_loop
          ? "Try making the outermost loop there a `map` with many even iterations, and check that other "
            "programs leave the CPUs free."
          : "Try turning a sequential `loop` of that entry point into a `map`, `reduce` or `scan`.",
      cost.time * (1 - 1 / profile.device_units), cost.largest};
}

std::optional<Finding> find_compiling(const Profile& profile) {
  // A run that is not recorded does not compile for profiling.
  const Cost cost = add_up(profile, [](const Centre& c) {
    return c.category == "compile" && c.own_name.starts_with("compile") && !c.name.ends_with("for profiling")
               ? c.total
               : 0;
  });
  if (!cost.is_notable_in(profile.busy)) return std::nullopt;
  const char* advice = "Try a second run, with FUTHARK_RT_CACHE_DIR naming a folder of your own.";
  // Only a whole program is ever left to the driver's cache.
  const bool is_left_to_driver =
      profile.kernel_cache == "driver" && cost.largest->own_name == "compile program";
  if (profile.kernel_cache == "on" || profile.kernel_cache == "driver")
    advice = "Try a second run, which loads them from the kernel cache.";
  if (profile.kernel_cache == "off")
    advice = "The kernel cache is off. Try setting FUTHARK_RT_CACHE_DIR to a folder that only you can write.";
  if (is_left_to_driver)
    advice =
        "With this driver, the default cache folder takes no programs. Try setting FUTHARK_RT_CACHE_DIR to "
        "another, which makes the first run slower and later ones faster.";
  return Finding{"compiling",
                 fmt::format("Compiling kernels takes {} ({:.0f}% of the run).", time_text(cost.time),
                             std::min(100 * cost.time / profile.busy, 100.0)),
                 advice, cost.time, cost.largest};
}

}  // namespace

std::string share_of_work(const Profile& profile, double time) {
  return fmt::format("{} ({:.0f}% of the work)", time_text(time),
                     profile.working > 0 ? std::min(100 * time / profile.working, 100.0) : 0);
}

std::string Finding::sentences() const {
  const bool points = !kind.starts_with("hottest") && kind != "compiling";
  return fmt::format("{}{} {} That could gain at most {}.", text,
                     points ? fmt::format(" Most is in {}.", centre->label) : "", advice, time_text(gain));
}

std::vector<Finding> findings_of(const Profile& profile) {
  std::vector<Finding> findings;
  const std::vector<const Centre*> ranked = profile.ranked(&Centre::self);
  const auto hottest =
      std::find_if(ranked.begin(), ranked.end(), [](const Centre* c) { return !c->is_startup(); });
  for (const auto rule : {find_transposes, find_scalar_reads, find_launch_gaps, find_small_launches,
                          find_transfers, find_spilling, find_serial_time})
    if (std::optional<Finding> finding = rule(profile)) findings.push_back(std::move(*finding));
  if (hottest != ranked.end()) {
    const Centre& centre = **hottest;
    // A rule says all there is to say of a copy, but not of a kernel or a loop.
    if (is_code(&centre) ||
        std::none_of(findings.begin(), findings.end(), [&](const Finding& f) { return f.centre == &centre; }))
      findings.insert(findings.begin(), explain_hottest(profile, centre));
    // Uploads and launch costs can top a short run, and must not hide the code that a long one waits for.
    const auto code = std::find_if(hottest, ranked.end(), is_code);
    if (code != hottest && code != ranked.end() && (*code)->self >= kNotableShare * profile.working)
      findings.push_back(explain_hottest_code(profile, **code));
  }
  std::stable_sort(findings.begin(), findings.end(),
                   [](const Finding& a, const Finding& b) { return a.gain > b.gain; });
  if (std::optional<Finding> finding = find_compiling(profile)) findings.push_back(std::move(*finding));
  return findings;
}

}  // namespace futhark_rt::tools
