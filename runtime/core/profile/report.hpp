// The JSON report that docs/report-format.md defines.
#pragma once

#include "core/device_info.hpp"
#include "core/memory/block_pool.hpp"
#include "core/profile/events.hpp"

namespace futhark_rt::core {

// Futhark's names for the two spaces.
inline constexpr const char* kHostSpace = "default space";
inline constexpr const char* kDeviceSpace = "space 'device'";

struct SpaceSummary {
  const char* name;
  PoolStats stats;
};

// What a report says of the run as a whole.
struct RunSummary {
  const DeviceInfo& device;
  std::vector<SpaceSummary> spaces;
  int64_t origin;
  const char* kernel_cache;     // "on", "off", or "driver" where only the driver's own holds the program
  bool debugging;               // which makes the host wait for each launch
  std::string_view incomplete;  // why the run did not reach its end; empty if it did
  std::string tuning{};         // a JSON object, or empty
};

std::string write_report(const RunSummary& run, Sink::Contents contents);

// Never replaces a file: if `path` exists, the report goes to NAME.1.EXT, NAME.2.EXT and so on. Returns where
// it went.
std::string save_report(const std::string& path, std::string_view report);

// One line for the log.
std::string describe(const Event& event);

}  // namespace futhark_rt::core
