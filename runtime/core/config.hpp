#pragma once

#include <futhark_rt/backend.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace futhark_rt::core {

// The typed form of a config's keys and the environment. Numbers are 0 where nothing was chosen.
struct Settings {
  std::string backend = "multicore";
  std::string isa;
  int64_t threads = 0;
  int64_t spin_us = 100;  // how long an idle worker polls between calls
  int64_t memory_limit = 0;
  int64_t spill_percent = 50;  // of the host's memory, for a device that is full
  bool adapt = true;
  std::string adapt_force;  // for tests: the variants to use at once, without measuring them

  bool log = false;
  bool log_to_stderr = false;  // asked for by the environment, behind the program's back
  bool debug = false;
  bool profile = false;
  std::string profile_file;
  int64_t profile_limit = 1'000'000;
  bool profile_stamps = true;

  std::string platform;
  std::string device;
  bool unified_memory = false;
  bool needs_f64 = false;
  bool pocl_optimise = false;
  std::vector<std::string> build_options;
  std::string cache_dir;  // empty: no cache
  bool cache_dir_is_default = false;
  std::string cache_file;
  std::string dump_binary;
  std::string load_binary;

  int64_t default_thread_block_size = 0;
  int64_t default_grid_size = 0;
  int64_t default_tile_size = 0;
  int64_t default_reg_tile_size = 0;
  int64_t default_threshold = 0;
  int64_t default_cache = 0;
  int64_t default_shared_memory = 0;
  int64_t default_registers = 0;
};

struct DeclaredParam {
  std::string name;
  std::string param_class;
  int64_t* value;
  int64_t initial = 0;  // the program's own
};

using Params = std::map<std::string, int64_t, std::less<>>;

class Config {
 public:
  // Throws if the key or its value is bad.
  void set(std::string_view key, const char* value);

  // Keys that were set win over the environment. Throws if a variable is malformed.
  Settings resolve() const;

  Params params;
  std::vector<DeclaredParam> declared;
  void (*write_log)(void*, const char*) = nullptr;
  void* log_user = nullptr;
  void* lent_cuda_context = nullptr;
  void* lent_cuda_stream = nullptr;
  void* lent_opencl_queue = nullptr;
  std::optional<futhark_rt_backend> external;

 private:
  std::multimap<std::string, std::string, std::less<>> values_;
};

}  // namespace futhark_rt::core
