// The subcommands of futhark-rt. Each returns its exit status, or throws an error for the user.
#pragma once

#include <futhark_rt/futhark_rt.hpp>
#include <optional>
#include <string>
#include <vector>

namespace futhark_rt::tools {

inline const std::vector<std::string> kBackends = [] {
  std::vector<std::string> names;
  while (const char* name = futhark_rt_backend_name(names.size())) names.emplace_back(name);
  return names;
}();

struct Target {
  std::string backend;  // empty: FUTHARK_RT_BACKEND, else multicore
  std::string device;
  std::vector<std::string> params;  // NAME=VALUE

  Config config() const;
};

struct Devices {
  std::vector<std::pair<std::string, std::string>> found;  // platform and name
  std::string reason;                                      // if there are none
};
Devices find_devices(const std::string& backend);

struct ReportRequest {
  std::string input;
  std::string output;  // empty: standard output
  std::string format = "table";
  std::string source;  // empty: the current folder, then the profile's
  std::string old;
  std::optional<double> fail_over;
  bool allow_mismatch = false;
  size_t top = 40;
};

struct ProgramTuningRequest {
  std::vector<std::string> command;
  double seconds = 60;
  double tolerance = 0.002;  // that of futhark test
};

struct ExplainRequest {
  std::string program;
  std::string backend = "multicore";
  std::string dump_after;  // the name of a pass
};

int explain(const ExplainRequest& request);
int report(const ReportRequest& request);
int list_devices();
int check(const Target& target, int random_count, bool quick);
int bench(const Target& target, const std::string& cases_file, const std::string& json_file);
int tune(const Target& target, const std::string& cases_file, double seconds);
int tune_program(const ProgramTuningRequest& request);
int forget_program(const std::vector<std::string>& command);
int show_tuning(const Target& target);

// Becomes Python, which reads the arguments.
[[noreturn]] void package(std::vector<std::string> arguments);

}  // namespace futhark_rt::tools
