#include "core/config.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <limits>
#include <variant>

#include "core/backend.hpp"
#include "core/text.hpp"

namespace futhark_rt::core {
namespace {

constexpr int64_t kMaxThreads = 1024;

struct Count {
  int64_t Settings::*field;
  int64_t most = std::numeric_limits<int64_t>::max();
};
struct Bytes {
  int64_t Settings::*field;
};
using Flag = bool Settings::*;
using Text = std::string Settings::*;
using List = std::vector<std::string> Settings::*;

struct Key {
  std::string_view name;
  std::variant<Count, Bytes, Flag, Text, List> target;
  const char* variable = nullptr;
};

constexpr std::array kKeys{
    Key{"backend", &Settings::backend, "FUTHARK_RT_BACKEND"},
    Key{"isa", &Settings::isa, "FUTHARK_RT_ISA"},
    Key{"threads", Count{&Settings::threads, kMaxThreads}, "FUTHARK_RT_THREADS"},
    Key{"spin_us", Count{&Settings::spin_us, 1'000'000}, "FUTHARK_RT_SPIN_US"},
    Key{"memory_limit", Bytes{&Settings::memory_limit}, "FUTHARK_RT_MEMORY_LIMIT"},
    Key{"spill_percent", Count{&Settings::spill_percent, 100}, "FUTHARK_RT_SPILL_PERCENT"},
    Key{"adapt", &Settings::adapt, "FUTHARK_RT_ADAPT"},
    Key{"adapt_force", &Settings::adapt_force, "FUTHARK_RT_ADAPT_FORCE"},
    Key{"log", &Settings::log},
    Key{"log_to_stderr", &Settings::log_to_stderr, "FUTHARK_RT_LOG"},
    Key{"debug", &Settings::debug},
    Key{"profile", &Settings::profile},
    Key{"profile_file", &Settings::profile_file, "FUTHARK_RT_PROFILE"},
    Key{"profile_limit", Count{&Settings::profile_limit}, "FUTHARK_RT_PROFILE_LIMIT"},
    Key{"profile_stamps", &Settings::profile_stamps, "FUTHARK_RT_PROFILE_STAMPS"},
    Key{"platform", &Settings::platform},
    Key{"device", &Settings::device, "FUTHARK_RT_DEVICE"},
    Key{"unified_memory", &Settings::unified_memory},
    Key{"needs_f64", &Settings::needs_f64},
    Key{"pocl_optimise", &Settings::pocl_optimise, "FUTHARK_RT_POCL_OPTIMISE"},
    Key{"build_option", &Settings::build_options},
    Key{"cache_dir", &Settings::cache_dir, "FUTHARK_RT_CACHE_DIR"},
    Key{"cache_file", &Settings::cache_file},
    Key{"dump_binary", &Settings::dump_binary},
    Key{"load_binary", &Settings::load_binary},
    Key{"default_thread_block_size", Count{&Settings::default_thread_block_size}},
    Key{"default_grid_size", Count{&Settings::default_grid_size}},
    Key{"default_tile_size", Count{&Settings::default_tile_size}},
    Key{"default_reg_tile_size", Count{&Settings::default_reg_tile_size}},
    Key{"default_threshold", Count{&Settings::default_threshold}},
    Key{"default_cache", Count{&Settings::default_cache}},
    Key{"default_shared_memory", Count{&Settings::default_shared_memory}},
    Key{"default_registers", Count{&Settings::default_registers}},
};

// Stores one value. `origin` is the key or the variable, for the message.
struct Assignment {
  Settings& settings;
  std::string_view origin;
  std::string_view value;

  [[noreturn]] void refuse(std::string_view expected) const {
    throw Error(FUTHARK_RT_INVALID_ARGUMENT, "{}: '{}' is not {}", origin, value, expected);
  }

  void operator()(Count count) const {
    const std::optional<int64_t> number = parse_integer(trimmed(value));
    if (!number || *number < 0 || *number > count.most)
      refuse(fmt::format("a whole number from 0 to {}", count.most));
    settings.*count.field = *number;
  }

  void operator()(Bytes bytes) const {
    std::string_view digits = trimmed(value);
    const size_t unit =
        digits.empty() ? std::string_view::npos : std::string_view("KMGkmg").find(digits.back());
    const int shift = unit == std::string_view::npos ? 0 : 10 * static_cast<int>(unit % 3 + 1);
    if (shift != 0) digits.remove_suffix(1);
    const std::optional<int64_t> number = parse_integer(trimmed(digits));
    if (!number || *number < 0 || *number > std::numeric_limits<int64_t>::max() >> shift)
      refuse("a number of bytes, such as 4096, 512K, 64M or 2G");
    settings.*bytes.field = *number << shift;
  }

  void operator()(Flag flag) const {
    if (trimmed(value) != "0" && trimmed(value) != "1") refuse("0 or 1");
    settings.*flag = trimmed(value) == "1";
  }

  void operator()(Text text) const {
    if (text == &Settings::backend && find_backend(value) == nullptr) refuse(backend_names());
    settings.*text = value;
  }

  void operator()(List list) const { (settings.*list).emplace_back(value); }
};

std::string default_cache_dir() {
  const char* base = std::getenv("XDG_CACHE_HOME");
  if (base != nullptr && base[0] == '/') return fmt::format("{}/futhark-rt", base);
  const char* home = std::getenv("HOME");
  return home != nullptr && home[0] == '/' ? fmt::format("{}/.cache/futhark-rt", home) : "";
}

}  // namespace

void Config::set(std::string_view key, const char* value) {
  const auto* found =
      std::find_if(kKeys.begin(), kKeys.end(), [&](const Key& known) { return known.name == key; });
  if (found == kKeys.end()) throw Error(FUTHARK_RT_INVALID_ARGUMENT, "'{}' is not a config key", key);
  Settings scratch;
  if (value != nullptr) std::visit(Assignment{scratch, key, value}, found->target);
  if (value == nullptr || !std::holds_alternative<List>(found->target)) values_.erase(std::string(key));
  if (value != nullptr) values_.emplace(key, value);
}

Settings Config::resolve() const {
  Settings settings;
  settings.cache_dir = default_cache_dir();
  for (const Key& key : kKeys) {
    const char* variable = key.variable == nullptr ? nullptr : std::getenv(key.variable);
    // An empty variable counts as unset, but for the cache, which it switches off.
    if (variable != nullptr && (variable[0] != '\0' || key.name == "cache_dir"))
      std::visit(Assignment{settings, key.variable, variable}, key.target);
    for (auto [entry, end] = values_.equal_range(key.name); entry != end; ++entry)
      std::visit(Assignment{settings, key.name, entry->second}, key.target);
  }
  if (!external && find_backend(settings.backend)->is_sequential) settings.threads = 1;
  settings.cache_dir_is_default = settings.cache_dir == default_cache_dir();
  if (settings.cache_dir == "off") settings.cache_dir.clear();
  return settings;
}

}  // namespace futhark_rt::core
