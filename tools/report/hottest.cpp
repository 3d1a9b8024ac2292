// Why the hottest centre takes its time: the facts that are known of it, then the first limit that it meets.
#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "report/findings.hpp"

namespace futhark_rt::tools {
namespace {

// About what a launch, or sharing a loop among threads, costs by itself.
constexpr double kOverheadUs = 5;
constexpr double kWellUsed = 0.75;
constexpr double kEnoughOccupancy = 0.5;

struct Verdict {
  std::string facts;
  std::string advice;
  double share = 1;  // of the centre's self time, that the advice could save
};

// The share of the device's threads that the launch keeps resident; 0 if unknown.
double occupancy_of(const Profile& profile, const Launch& launch) {
  if (profile.device_threads == 0) return 0;
  const double blocks = std::min(launch.blocks, launch.resident_blocks * profile.device_units);
  return std::min(blocks * launch.block_threads / profile.device_threads, 1.0);
}

std::string launch_facts(const Profile& profile, const Centre& kernel) {
  const Launch& launch = kernel.longest_launch;
  if (launch.blocks == 0) return "";
  std::string facts =
      fmt::format(" Its longest launch has {} block{}", launch.blocks, launch.blocks == 1 ? "" : "s");
  if (launch.block_threads > 0)
    facts += fmt::format(" of {} thread{}", launch.block_threads, launch.block_threads == 1 ? "" : "s");
  if (profile.device_units > 0) facts += fmt::format(" for {} units", profile.device_units);
  if (launch.registers > 0) facts += fmt::format(", {} registers a thread", launch.registers);
  if (launch.spilled_bytes > 0 && !profile.device_is_cpu) {
    facts += fmt::format(", {} a thread spilled to memory", bytes_text(launch.spilled_bytes));
  } else if (launch.registers > 0) {
    facts += ", no spills";
  }
  if (launch.shared_bytes > 1) facts += fmt::format(", {} of shared memory", bytes_text(launch.shared_bytes));
  if (const double occupancy = occupancy_of(profile, launch); occupancy > 0)
    facts += fmt::format(", and {:.0f}% occupancy", 100 * occupancy);
  return facts +
         (launch.variant.empty() ? "." : fmt::format(". It ran as the variant '{}'.", launch.variant));
}

Verdict judge_kernel(const Profile& profile, const Centre& kernel) {
  const Launch& launch = kernel.longest_launch;
  const bool is_generated = !kernel.kind.empty();
  const bool is_launch_bound = kernel.count >= kManyCalls && kernel.mean() < kOverheadUs;
  const std::string facts =
      fmt::format("A launch takes {}, so it is {}launch-bound.{}", time_text(kernel.mean()),
                  is_launch_bound ? "" : "not ", launch_facts(profile, kernel));
  const char* block_size = is_generated ? "smaller blocks (--default-thread-block-size)" : "smaller blocks";
  const double occupancy = occupancy_of(profile, launch);
  if (is_launch_bound) return {facts, "Try fewer launches, each with more work."};
  if (kernel.kind == "scalar code")
    return {facts, "Try writing this sequential code with `map`, `reduce` or `scan`."};
  if (launch.blocks > 0 && launch.blocks < profile.device_units) {
    constexpr double kWarp = 32;
    const char* more = is_generated ? "`futhark-rt tune`, which may choose a version with more parallelism"
                                    : "splitting the work among more threads";
    return {facts + " Some units have no block.",
            launch.block_threads > kWarp ? fmt::format("Try {}, or {}.", block_size, more)
                                         : fmt::format("Try {}.", more),
            kernel.small_launch_waste / kernel.total};
  }
  if (profile.device_is_cpu)
    return {facts, is_generated ? "The device is a CPU. Try `futhark multicore`, whose code is made for one."
                                : "Try less arithmetic or fewer memory accesses for each element."};
  if (launch.spilled_bytes > 0)
    return {facts, fmt::format(
                       "Try fewer or smaller arrays private to a thread, or {}, which leave each thread more "
                       "registers.",
                       block_size)};
  if (occupancy > 0 && occupancy < kEnoughOccupancy) {
    if (launch.blocks <= launch.resident_blocks * profile.device_units)
      return {facts + " The launch is too small to hide the latency of memory.",
              is_generated ? "Try `futhark-rt tune`, or making a sequential inner loop parallel."
                           : "Try splitting the work among more threads.",
              1 - occupancy};
    return {facts + " Its registers or shared memory limit how many blocks a unit holds.",
            is_generated ? "Try `futhark-rt tune`, which searches for other tile and block sizes."
                         : "Try smaller tiles, or another block size.",
            1 - occupancy};
  }
  return {facts,
          is_generated
              ? "Try `futhark-rt tune` for other block sizes and code versions, then narrower types or "
                "less arithmetic here and in the maps that feed it."
              : "Try narrower types, or fewer memory accesses for each element."};
}

Verdict judge_loop(const Profile& profile, const Centre& loop) {
  const char* less_work =
      "Try less work here, and in the maps that feed it: narrower types, reading arrays in the order in "
      "which they "
      "are stored, or moving what does not change out of the loop.";
  const std::string runs = fmt::format("A run of the loop takes {}.", time_text(loop.mean()));
  if (!profile.has_timestamps || profile.device_units == 0) return {runs, less_work};
  if (profile.device_units == 1) return {runs + " The context has one thread.", less_work};
  const double used = std::min(loop.busy_threads() / profile.device_units, 1.0);
  const double imbalance = std::min(loop.imbalance / loop.total, 1.0);
  const std::string facts = fmt::format(
      "{} On average {:.1f} of {} threads are busy; imbalance between them costs {:.0f}% of its time, and "
      "{:.0f}% is serial.",
      runs, loop.busy_threads(), profile.device_units, 100 * imbalance, 100 * loop.serial / loop.self);
  if (used >= kWellUsed) return {facts, less_work};
  if (imbalance >= (1 - used) / 2)
    return {facts, "Try giving the iterations even work, for instance by interleaving long and short ones.",
            1 - used};
  if (loop.count >= kManyCalls && loop.mean() < kOverheadUs * profile.device_units)
    return {facts,
            "It is too short to share. Try mapping over a sequential loop, and not looping over a map.",
            1 - used};
  return {facts,
          "Try more iterations in the outermost map, and check that other programs leave the CPUs free.",
          1 - used};
}

Verdict judge_span(const Profile& profile, const Centre& span) {
  if (profile.has_device())
    return {
        "That is time on the host while the device is idle: launching, allocating, sequential code, or a "
        "driver "
        "that compiles a kernel at its first launch.",
        "Try several calls in one run, to tell first-time costs from the rest, then fewer and larger "
        "launches."};
  if (span.category == "span")
    return {"Nothing within it is recorded.", "Try spans around its parts, to see which of them to shorten."};
  if (std::none_of(profile.centres.begin(), profile.centres.end(), std::mem_fn(&Centre::is_loop)) &&
      profile.device_units <= 1)
    return {"It runs in one thread, outside the loops that are timed.",
            "Try `futhark multicore`, which uses every core and times each parallel loop."};
  return {"That is sequential code outside every parallel loop.",
          "Try turning a sequential `loop` there into a `map`, `reduce` or `scan`."};
}

Verdict judge(const Profile& profile, const Centre& centre) {
  const bool moves = centre.bytes > 0 || centre.transposing > 0 || centre.own_name.starts_with("copy_");
  if (centre.self <= 0) return {"Its time is too short to measure.", "Try a larger input."};
  if (centre.is_span()) return judge_span(profile, centre);
  if (centre.is_loop) return judge_loop(profile, centre);
  if (centre.category == "task")
    return {fmt::format("A run of the loop takes {}, in one thread{}.", time_text(centre.mean()),
                        centre.variant.empty() ? " and without vectors" : ""),
            "Try `futhark multicore`, which uses every core, and see what `futhark-rt explain` says of the "
            "loop."};
  if (centre.category == "run")
    return {"The file has only its run times.",
            "Try `futhark bench --profile`, to see what it spends them on."};
  if (moves)
    return {centre.bytes > 0
                ? fmt::format("It moves {} at {:.1f} GB/s.", bytes_text(centre.bytes), centre.gb_per_s())
                : "It only moves data.",
            "Try updating the array in place, or using the slice without copying it."};
  if (centre.is_kernel() || !centre.kind.empty()) return judge_kernel(profile, centre);
  return {fmt::format("A call takes {}.", time_text(centre.mean())),
          "Try fewer calls, or less work in each."};
}

Finding explain(const Profile& profile, const Centre& centre, const char* kind, const char* noun) {
  const Verdict verdict = judge(profile, centre);
  return {kind,
          fmt::format("The hottest {} is {}, with {}. {}", noun, centre.label,
                      share_of_work(profile, centre.self), verdict.facts),
          verdict.advice, centre.self * verdict.share, &centre};
}

}  // namespace

Finding explain_hottest(const Profile& profile, const Centre& centre) {
  return explain(profile, centre, "hottest", "centre");
}

Finding explain_hottest_code(const Profile& profile, const Centre& centre) {
  return explain(profile, centre, "hottest_code", centre.is_loop ? "loop" : "kernel");
}

}  // namespace futhark_rt::tools
