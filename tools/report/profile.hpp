// A profile as read from any of the three kinds of file. Times are in microseconds.
#pragma once

#include <cstdint>
#include <istream>
#include <limits>
#include <map>
#include <string>
#include <vector>

namespace futhark_rt::tools {

// The figures that a file does not give are 0.
struct Launch {
  double blocks = 0;
  double block_threads = 0;
  double shared_bytes = 0;
  double registers = 0;
  double spilled_bytes = 0;
  double resident_blocks = 0;
  std::string variant{};
};

// Events of one name from one place in the source, or all those of one parallel loop.
struct Centre {
  std::string name;      // as recorded; after settle(), behind its benchmark's if the file has several
  std::string location;  // empty if unknown
  std::string category;  // empty in Futhark's own reports
  std::string benchmark{};
  std::string own_name{};  // without the benchmark's
  std::string label{};     // for people: its kind and position
  std::string kind{};      // of code that Futhark generated, such as "map"; otherwise empty
  bool is_loop = false;

  int64_t count = 0;
  double total = 0;
  double maximum = 0;
  double covered = 0;      // time during which at least one of its events was running
  double self = 0;         // its part of the profile's busy time; see attribute_time()
  double thread_time = 0;  // the same moments, added up over the threads that spent them here
  double serial = 0;       // the part of `self` in which no other thread was busy
  double imbalance = 0;    // what a loop would save if its threads had equal work
  double idle_after = 0;   // short gaps in the device's queue that follow its events
  double bytes = 0;
  double transposing = 0;
  int64_t small_launches = 0;
  double small_launch_time = 0;
  double small_launch_waste = 0;  // that time, by the share of the units that had no block
  Launch longest_launch{};
  std::string variant{};  // of a loop on the host: those that it last ran as

  double mean() const { return total / static_cast<double>(count); }
  double gb_per_s() const { return total > 0 ? bytes / total / 1e3 : 0; }
  double busy_threads() const { return self > 0 ? thread_time / self : 0; }
  bool is_startup() const { return category == "startup" || category == "compile"; }
  bool is_span() const { return category == "entry" || category == "span"; }
  bool is_kernel() const { return category == "kernel" || longest_launch.blocks > 0; }
};

// What an interval is to its centre, from the outermost to the innermost.
enum class Part : uint8_t {
  queued,  // the stretch of the device's queue that holds a span's work
  whole,
  fork,  // a loop's caller handing out chunks, running its own, and waiting for the rest
  chunk
};

struct Interval {
  double start;
  double duration;
  uint32_t centre;
  uint32_t lane;
  double bytes = 0;
  float blocks = 0;  // of a launch
  Part part = Part::whole;

  double end() const { return start + duration; }
};

struct Sample {
  double time;
  double bytes;
  double change;  // the size of the block, negative if it was released
  double block;   // 0 if the file does not say
};

struct Allocation {
  double time;
  double bytes;
  uint32_t next;  // the centre that was the next to run or be queued
};
inline constexpr uint32_t kNoCentre = std::numeric_limits<uint32_t>::max();

// The blocks that were in use when a memory space was fullest, the largest first.
struct Peak {
  double time = 0;
  std::vector<Allocation> blocks;
};

struct Profile {
  std::string backend;
  std::string device;
  std::string timing;  // these three are empty if the file does not say
  std::string kernel_cache;
  std::string incomplete;  // why the run did not reach its end
  double device_units = 0;
  double device_threads = 0;
  double dropped_events = 0;
  bool device_is_cpu = false;
  bool has_timestamps = true;
  std::vector<std::string> notes;
  std::map<std::string, std::string> benchmarks;  // each with the reason why it failed, if it did

  size_t event_count = 0;
  std::vector<Centre> centres;
  std::vector<std::string> lanes;
  std::vector<Interval> events;  // by start; an enclosing one first
  std::vector<std::pair<double, uint32_t>>
      queued;          // when each centre's device work was queued, at the earliest
  double busy = 0;     // time during which anything was running
  double working = 0;  // the same, without start-up and compiling

  std::map<std::string, double> peak_memory;
  std::map<std::string, std::map<std::string, double>> pools;
  std::map<std::string, std::vector<Sample>> memory;

  double share(const Centre& centre) const { return busy > 0 ? centre.covered / busy : 0; }
  // Past the last lane if there is no queue.
  uint32_t queue_lane() const;
  bool has_device() const;
  // Largest first.
  std::vector<const Centre*> ranked(double Centre::*by = &Centre::total) const;
};

inline constexpr uint64_t kMaxProfileBytes = uint64_t{1} << 30;
inline constexpr size_t kMaxProfileDepth = 64;

// Both throw an error of one line. load_profile() puts the file's name in it, and takes "-" for standard
// input.
Profile read_profile(std::istream& in);
Profile load_profile(const std::string& path);

// Orders the events, and works out all that the file does not state. The others are its steps.
void settle(Profile& profile);
void sort_events(Profile& profile);
void merge_loops(Profile& profile);
void attribute_time(Profile& profile);
void name_centres(Profile& profile);

std::map<std::string, Peak> peaks_of(const Profile& profile);

// For people: "1.23 ms", "4.5 MiB".
std::string time_text(double microseconds);
std::string bytes_text(double bytes);

}  // namespace futhark_rt::tools
