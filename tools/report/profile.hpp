// A profile as read from any of the three kinds of file. Times are in microseconds.
#pragma once

#include <cstdint>
#include <istream>
#include <map>
#include <string>
#include <vector>

namespace futhark_rt::tools {

// Events of one name from one place in the source.
struct Centre {
  std::string name;
  std::string location;  // empty if unknown
  std::string category;  // empty in Futhark's own reports
  int64_t count = 0;
  double total = 0;
  double maximum = 0;
  double covered = 0;  // time during which at least one of its events was running
  double bytes = 0;
  double transposing = 0;
  int64_t small_launches = 0;
  double small_launch_time = 0;

  double mean() const { return total / static_cast<double>(count); }
  double gb_per_s() const { return total > 0 ? bytes / total / 1e3 : 0; }
  bool is_startup() const { return category == "startup" || category == "compile"; }
};

struct Interval {
  double start;
  double duration;
  uint32_t centre;
  uint32_t lane;
  double bytes;
  float blocks;  // of a launch
};

struct Sample {
  double time;
  double bytes;
};

struct Profile {
  std::string backend;
  std::string device;
  double device_units = 0;
  double dropped_events = 0;
  bool has_timestamps = true;
  std::vector<std::string> notes;

  std::vector<Centre> centres;
  std::vector<std::string> lanes;
  std::vector<Interval> events;  // by start; an enclosing one first
  double busy = 0;               // time during which anything was running
  double working = 0;            // the same, without start-up and compiling

  std::map<std::string, double> peak_memory;
  std::map<std::string, std::map<std::string, double>> pools;
  std::map<std::string, std::vector<Sample>> memory;

  double share(const Centre& centre) const { return busy > 0 ? centre.covered / busy : 0; }
  // Largest total first.
  std::vector<const Centre*> ranked() const;
};

inline constexpr uint64_t kMaxProfileBytes = uint64_t{1} << 30;
inline constexpr size_t kMaxProfileDepth = 64;

// Both throw an error of one line. load_profile() puts the file's name in it, and takes "-" for standard
// input.
Profile read_profile(std::istream& in);
Profile load_profile(const std::string& path);

// Orders the events, and works out what depends on that order.
void settle(Profile& profile);

struct Finding {
  std::string kind;
  std::string text;
  std::string location;
};
std::vector<Finding> findings_of(const Profile& profile);

// For people: "1.23 ms", "4.5 MiB".
std::string time_text(double microseconds);
std::string bytes_text(double bytes);

}  // namespace futhark_rt::tools
