#include "core/tuning_store.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <bit>
#include <nlohmann/json.hpp>

#include "core/events.hpp"
#include "core/files.hpp"
#include "core/kernel_cache.hpp"

namespace futhark_rt::core {
namespace {

using nlohmann::json;

constexpr const char* kStoreFormat = "futhark-rt-tuning";
constexpr int kVersion = 1;
constexpr size_t kMaxStoreBytes = 16 << 20;
constexpr int kMaxDepth = 8;
constexpr int64_t kAliasingStride = 1024;

json to_json(const TuningKey& key, const Params& params) {
  return {{"pattern", key.pattern},       {"element_bytes", key.element_bytes}, {"flags", key.flags},
          {"size_class", key.size_class}, {"aliasing", key.aliasing},           {"params", params}};
}

json to_json(const std::vector<TuningStore::Entry>& entries) {
  json list = json::array();
  for (const TuningStore::Entry& entry : entries) {
    list.push_back(to_json(entry.key, entry.params));
    list.back().update({{"backend", entry.backend}, {"device", entry.device}, {"seconds", entry.seconds}});
  }
  return {{"format", kStoreFormat}, {"version", kVersion}, {"entries", list}};
}

std::vector<TuningStore::Entry> parse(const std::string& text) {
  const json store = json::parse(text, [](int depth, json::parse_event_t /*event*/, json& /*value*/) {
    if (depth > kMaxDepth) throw Error(FUTHARK_RT_FAILED, "nested more than {} deep", kMaxDepth);
    return true;
  });
  if (store.at("format") != kStoreFormat || store.at("version") != kVersion)
    throw Error(FUTHARK_RT_FAILED, "not a tuning store of version {}", kVersion);
  std::vector<TuningStore::Entry> entries;
  for (const json& e : store.at("entries").get_ref<const json::array_t&>()) {
    TuningStore::Entry& entry = entries.emplace_back();
    e.at("backend").get_to(entry.backend);
    e.at("device").get_to(entry.device);
    e.at("pattern").get_to(entry.key.pattern);
    e.at("element_bytes").get_to(entry.key.element_bytes);
    e.at("flags").get_to(entry.key.flags);
    e.at("size_class").get_to(entry.key.size_class);
    e.at("aliasing").get_to(entry.key.aliasing);
    e.at("params").get_to(entry.params);
    e.at("seconds").get_to(entry.seconds);
  }
  return entries;
}

std::string text_of(const json& value) { return value.dump(1, ' ', false, json::error_handler_t::replace); }

class FileLock {
 public:
  explicit FileLock(const std::string& path)
      : descriptor_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)) {
    if (descriptor_ < 0)
      throw Error(FUTHARK_RT_FAILED, "cannot write '{}': {}", path, std::generic_category().message(errno));
    while (flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) {
    }
  }
  FileLock(const FileLock&) = delete;
  ~FileLock() { close(descriptor_); }

 private:
  int descriptor_;
};

}  // namespace

TuningKey TuningKey::of(std::string pattern, int64_t element_bytes, int64_t flags, int64_t bytes,
                        int64_t stride_bytes) {
  const auto size_class = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(bytes)) + 1) / 4;
  return {std::move(pattern), element_bytes, flags, size_class,
          stride_bytes != 0 && stride_bytes % kAliasingStride == 0};
}

void TuningStore::read() {
  entries_.emplace();
  damage_.clear();
  if (folder_.empty() || access(path().c_str(), F_OK) != 0) return;
  try {
    entries_ = parse(read_file(path(), kMaxStoreBytes));
  } catch (const std::bad_alloc&) {
    entries_.reset();
    throw;
  } catch (const std::exception& error) {
    damage_ = error.what();
  }
}

TuningStore::Lookup TuningStore::find(const TuningKey& key) {
  const std::lock_guard lock(mutex_);
  if (!entries_) read();
  Lookup lookup{damage_.empty() ? FUTHARK_RT_NOT_FOUND : FUTHARK_RT_CORRUPT};
  for (const Entry& entry : *entries_) {
    if (entry.key != key || entry.backend != device_.backend) continue;
    if (entry.device == device_.identity) return {FUTHARK_RT_FOUND, entry.params};
    lookup.outcome = FUTHARK_RT_STALE;
  }
  return lookup;
}

void TuningStore::save(const TuningKey& key, const Params& params, double seconds) {
  if (folder_.empty())
    throw Error(FUTHARK_RT_UNAVAILABLE,
                "there is no tuning store while the cache (FUTHARK_RT_CACHE_DIR) is off");
  if (!is_private_folder(folder_))
    throw Error(FUTHARK_RT_FAILED, "'{}' is not a folder that only this user can write", folder_);
  const std::lock_guard lock(mutex_);
  const FileLock between_processes(folder_ + "/tuning.lock");
  read();
  // What we cannot read may be a later release's, or mendable.
  if (!damage_.empty()) std::filesystem::rename(path(), fmt::format("{}.unreadable-{}", path(), now_ns()));
  damage_.clear();
  std::erase_if(*entries_, [&](const Entry& entry) {
    return entry.key == key && entry.backend == device_.backend && entry.device == device_.identity;
  });
  entries_->push_back({device_.backend, device_.identity, key, params, seconds});
  write_atomically(path(), text_of(to_json(*entries_)), Visibility::user);
}

void TuningStore::note_in_use(const TuningKey& key, const Params& params) {
  const std::lock_guard lock(mutex_);
  in_use_[key] = params;
}

std::string TuningStore::dump() {
  const std::lock_guard lock(mutex_);
  read();
  json result = to_json(*entries_);
  result["path"] = folder_.empty() ? "" : path();
  if (!damage_.empty()) result["corrupt"] = damage_;
  result["in_use"] = json::array();
  for (const auto& [key, params] : in_use_) result["in_use"].push_back(to_json(key, params));
  return text_of(result);
}

}  // namespace futhark_rt::core
