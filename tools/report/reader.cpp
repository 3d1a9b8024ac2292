// Reads a profile as a stream, so that memory follows the number of events and not the size of the file.
#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <optional>
#include <unordered_map>
#include <utility>

#include "report/profile.hpp"

namespace futhark_rt::tools {
namespace {

using nlohmann::json;

constexpr double kKnownVersion = 1;
constexpr double kMaxNumber = 1e18;

// What an object or array means, from where it stands.
enum class Role {
  ignored,
  report,
  memory,
  pools,
  pool,
  samples,
  sample,
  events,
  event,
  details,
  grid,
  program,
  datasets,
  dataset,
  runtimes
};

[[noreturn]] void refuse(const std::string& cause) { throw std::runtime_error(cause); }

class Reader final : public nlohmann::json_sax<json> {
 public:
  Profile finish() {
    if (!saw_events_ && datasets_ == 0)
      refuse("neither a profiling report (no \"events\") nor a futhark bench --json file (no \"datasets\")");
    // One run needs no label.
    if (datasets_ == 1)
      for (Centre& centre : profile_.centres)
        if (centre.category != "run") centre.name.erase(0, dataset_.size() + 2);
    settle(profile_);
    return std::move(profile_);
  }

  bool null() override { return other_value(); }
  bool boolean(bool /*value*/) override { return other_value(); }
  bool binary(binary_t& /*value*/) override { return other_value(); }
  bool number_integer(number_integer_t value) override { return number(static_cast<double>(value)); }
  bool number_unsigned(number_unsigned_t value) override { return number(static_cast<double>(value)); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return number(value); }
  bool start_object(size_t /*size*/) override { return enter(false); }
  bool start_array(size_t /*size*/) override { return enter(true); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t& name) override {
    key_.assign(name);
    return true;
  }

  bool string(string_t& text) override {
    const Role in = role();
    if (in == Role::event && is("name")) return set(event_.name, text, event_.has_name = true);
    if (in == Role::event && is("provenance"))
      return set(event_.location, text != "unknown" ? text : std::string_view());
    if (in == Role::event && is("category")) return set(event_.category, text);
    if (in == Role::event && is("lane")) return set(event_.lane, text);
    if (in == Role::details && is("kind")) event_.transposes = text == "transpose" || text == "interleave";
    if (in == Role::sample && is("space")) return set(label_, text);
    if (in == Role::report && is("backend")) return set(profile_.backend, text);
    if (in == Role::report && is("device")) return set(profile_.device, text);
    if (in == Role::report && is("format")) ours_ = text == "futhark-rt-report";
    if (in == Role::datasets) {
      profile_.notes.push_back(
          fmt::format("{} {} failed: {}", program_, key_, text.substr(0, text.find('\n'))));
      datasets_ += 2;  // so that the others keep their labels
    }
    return other_value();
  }

  bool parse_error(size_t position, const std::string& /*token*/, const json::exception& error) override {
    const std::string_view what = error.what();
    if (stack_.empty() && what.find("unexpected end of input") != std::string_view::npos)
      refuse("the file is empty");
    refuse(what.find("unexpected end of input") != std::string_view::npos ||
                   what.find("missing closing quote") != std::string_view::npos
               ? fmt::format("the JSON is cut short after {} bytes", position - 1)
               : fmt::format("not valid JSON at byte {}", position));
  }

 private:
  struct PendingEvent {
    std::string name, location, category, lane;
    std::optional<double> start, duration;
    double bytes = 0, blocks = 0;
    bool has_name = false, transposes = false;

    void clear() {
      for (std::string* text : {&name, &location, &category, &lane}) text->clear();
      start = duration = std::nullopt;
      bytes = blocks = 0;
      has_name = transposes = false;
    }
  };

  Role role() const { return stack_.empty() ? Role::ignored : stack_.back(); }
  bool is(std::string_view name) const { return key_ == name; }
  static bool set(std::string& field, std::string_view text, bool result = true) {
    field.assign(text);
    return result;
  }

  [[noreturn]] void refuse_event(std::string_view cause) const {
    refuse(fmt::format("event {} {}", profile_.events.size() + 1, cause));
  }

  // For a value that nothing above took: wrong where it stands for something we need, and otherwise unknown.
  bool other_value() {
    const Role in = role();
    if (stack_.empty()) refuse("not a profile: the JSON is not an object");
    if (in == Role::events) refuse_event("is not an object");
    if (in == Role::event && (is("duration") || is("start")))
      refuse_event(fmt::format("has a \"{}\" that is not a number", key_));
    if (in == Role::report && is("events")) refuse("\"events\" is not a list");
    if (in == Role::report && is("memory")) refuse("\"memory\" is not an object");
    if (in == Role::memory || in == Role::runtimes)
      refuse(in == Role::memory ? "\"memory\" holds more than numbers"
                                : "\"runtimes\" holds more than numbers");
    return true;
  }

  double amount(double value) const {
    if (value < 0 || value > kMaxNumber) refuse(fmt::format("\"{}\" is {}, outside 0 to 1e18", key_, value));
    return value;
  }

  bool number(double value) {
    const Role in = role();
    if (in == Role::event && is("duration")) {
      event_.duration = amount(value);
    } else if (in == Role::event && is("start")) {
      event_.start = std::copysign(amount(std::abs(value)), value);
    } else if (in == Role::details && is("bytes")) {
      event_.bytes = amount(value);
    } else if (in == Role::grid) {
      event_.blocks = std::min(event_.blocks * amount(value), kMaxNumber);
    } else if (in == Role::sample && (is("time") || is("bytes"))) {
      (is("time") ? sample_.time : sample_.bytes) = amount(value);
    } else if (in == Role::memory) {
      profile_.peak_memory[key_] = std::max(profile_.peak_memory[key_], value);
    } else if (in == Role::pool) {
      profile_.pools[label_][key_] = value;
    } else if (in == Role::runtimes) {
      runtimes_.push_back(amount(value));
    } else if (in == Role::report && is("version") && ours_ && value != kKnownVersion) {
      refuse(fmt::format("report version {} needs a later futhark-rt", value));
    } else if (in == Role::report && (is("device_units") || is("dropped_events"))) {
      (is("device_units") ? profile_.device_units : profile_.dropped_events) = amount(value);
    } else {
      return other_value();
    }
    return true;
  }

  Role role_of_child(bool array) const {
    const auto when = [&](bool matches, bool wants_array, Role child) {
      return matches && array == wants_array ? child : Role::ignored;
    };
    switch (role()) {
      case Role::report:
        if (is("events") || is("memory_samples"))
          return when(true, true, is("events") ? Role::events : Role::samples);
        if (is("memory") || is("pools")) return when(true, false, is("memory") ? Role::memory : Role::pools);
        return when(stack_.size() == 1, false, Role::program);
      case Role::events: return when(true, false, Role::event);
      case Role::event: return when(is("details"), false, Role::details);
      case Role::details: return when(is("grid"), true, Role::grid);
      case Role::samples: return when(true, false, Role::sample);
      case Role::pools: return when(true, false, Role::pool);
      case Role::program: return when(is("datasets"), false, Role::datasets);
      case Role::datasets: return when(true, false, Role::dataset);
      case Role::dataset:
        if (is("runtimes")) return when(true, true, Role::runtimes);
        return when(is("profiling") || is("bytes"), false, is("bytes") ? Role::memory : Role::report);
      default: return when(stack_.empty(), false, Role::report);
    }
  }

  bool enter(bool array) {
    if (stack_.size() == kMaxProfileDepth) refuse(fmt::format("nested more than {} deep", kMaxProfileDepth));
    const Role child = role_of_child(array);
    switch (child) {
      case Role::ignored: other_value(); break;
      case Role::events: saw_events_ = true; break;
      case Role::event: event_.clear(); break;
      case Role::grid: event_.blocks = 1; break;
      case Role::sample: sample_ = {}; break;
      case Role::pool: label_ = key_; break;
      case Role::program: program_ = key_; break;
      case Role::dataset:
        dataset_ = fmt::format("{} {}", program_, key_);
        events_before_dataset_ = profile_.events.size();
        ++datasets_;
        break;
      default: break;
    }
    stack_.push_back(child);
    return true;
  }

  bool leave() {
    const Role left = role();
    stack_.pop_back();
    if (left == Role::sample) profile_.memory[label_].push_back(sample_);
    if (left == Role::event && stack_.size() > 2) event_.name.insert(0, dataset_ + ": ");
    if (left == Role::event) add_event();
    if (left == Role::dataset) add_runs_if_unprofiled();
    return true;
  }

  void add_runs_if_unprofiled() {
    if (profile_.events.size() != events_before_dataset_) runtimes_.clear();
    for (const double runtime : std::exchange(runtimes_, {})) {
      event_ = {dataset_, "", "run", "", std::nullopt, runtime, 0, 0, true, false};
      add_event();
    }
  }

  void add_event() {
    if (!event_.has_name) refuse_event("has no \"name\" that is a string");
    if (!event_.duration) refuse_event("has no \"duration\"");
    profile_.has_timestamps &= event_.start.has_value();

    lookup_.assign(event_.name)
        .append(1, '\0')
        .append(event_.location)
        .append(1, '\0')
        .append(event_.category);
    const auto [centre_at, new_centre] = centre_index_.try_emplace(lookup_, profile_.centres.size());
    if (new_centre) profile_.centres.push_back({event_.name, event_.location, event_.category});
    const auto [lane_at, new_lane] = lane_index_.try_emplace(event_.lane, profile_.lanes.size());
    if (new_lane) profile_.lanes.push_back(event_.lane.empty() ? "events" : event_.lane);

    const double duration = *event_.duration;
    Centre& centre = profile_.centres[centre_at->second];
    ++centre.count;
    centre.total += duration;
    centre.maximum = std::max(centre.maximum, duration);
    centre.bytes += event_.bytes;
    if (event_.transposes || event_.name.find("map_transpose") != std::string::npos)
      centre.transposing += duration;
    profile_.events.push_back({event_.start.value_or(0), duration, centre_at->second, lane_at->second,
                               event_.bytes, static_cast<float>(event_.blocks)});
  }

  Profile profile_;
  std::vector<Role> stack_;
  std::string key_, label_, lookup_, program_, dataset_;
  PendingEvent event_;
  Sample sample_{};
  std::vector<double> runtimes_;
  std::unordered_map<std::string, uint32_t> centre_index_, lane_index_;
  size_t events_before_dataset_ = 0;
  int datasets_ = 0;
  bool saw_events_ = false;
  bool ours_ = false;
};

// Reads in large blocks, and counts them, because a pipe has no size to ask for.
class LimitedBuffer final : public std::streambuf {
 public:
  explicit LimitedBuffer(std::istream& source) : source_(source) {}

 private:
  int_type underflow() override {
    const std::streamsize got = source_.read(block_.data(), std::ssize(block_)).gcount();
    if (source_.bad()) refuse(fmt::format("cannot read: {}", std::strerror(errno)));
    if ((total_ += static_cast<uint64_t>(got)) > kMaxProfileBytes) refuse("larger than the limit of 1 GiB");
    setg(block_.data(), block_.data(), block_.data() + got);
    return got == 0 ? traits_type::eof() : traits_type::to_int_type(block_[0]);
  }

  std::istream& source_;
  std::vector<char> block_ = std::vector<char>(1 << 18);
  uint64_t total_ = 0;
};

}  // namespace

Profile read_profile(std::istream& in) {
  LimitedBuffer buffer(in);
  std::istream limited(&buffer);
  Reader reader;
  json::sax_parse(limited, &reader);
  return reader.finish();
}

Profile load_profile(const std::string& path) {
  try {
    if (path == "-") return read_profile(std::cin);
    std::ifstream file(path, std::ios::binary);
    if (!file) refuse(fmt::format("cannot read: {}", std::strerror(errno)));
    if (std::filesystem::is_regular_file(path) && std::filesystem::file_size(path) > kMaxProfileBytes)
      refuse("larger than the limit of 1 GiB");
    return read_profile(file);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("{}: {}", path == "-" ? "standard input" : path, error.what()));
  }
}

}  // namespace futhark_rt::tools
