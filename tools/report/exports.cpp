// JSON, CSV and the trace.
#include <fmt/compile.h>

#include <array>
#include <span>

#include "cli/terminal.hpp"
#include "report/findings.hpp"
#include "report/formats.hpp"
#include "report/json_out.hpp"

namespace futhark_rt::tools {
namespace {

using nlohmann::json;

constexpr int kVersion = 1;
constexpr size_t kMaxPeakBlocks = 1000;

json or_null(const std::optional<double>& value) { return value ? json(*value) : json(); }
json unless_zero(double value) { return value > 0 ? json(value) : json(); }

json findings_json(const Profile& profile, const std::vector<size_t>& places) {
  json findings = json::array();
  for (const Finding& f : findings_of(profile))
    findings.push_back({{"kind", f.kind},
                        {"text", f.sentences()},
                        {"source", f.centre->location},
                        {"advice", f.advice},
                        {"gain_us", f.gain},
                        {"centre", places[static_cast<size_t>(f.centre - profile.centres.data())]}});
  return findings;
}

json peaks_json(const Profile& profile, const std::vector<size_t>& places) {
  json peaks = json::object();
  for (const auto& [space, peak] : peaks_of(profile)) {
    json blocks = json::array();
    for (const Allocation& block : std::span(peak.blocks).first(std::min(peak.blocks.size(), kMaxPeakBlocks)))
      blocks.push_back({{"bytes", block.bytes},
                        {"time_us", block.time},
                        {"next_centre", block.next != kNoCentre ? json(places[block.next]) : json()}});
    peaks[space] = {
        {"time_us", peak.time}, {"block_count", peak.blocks.size()}, {"blocks", std::move(blocks)}};
  }
  return peaks;
}

// What only a kernel or a loop has.
std::string details_json(const Centre& c) {
  const Launch& launch = c.longest_launch;
  std::string variant = c.variant.empty() ? "" : ",\"variant\":" + text_of(c.variant);
  if (c.is_loop)
    return fmt::format(R"(,"busy_threads":{:.3f},"imbalance_us":{:.3f},"serial_us":{}{})", c.busy_threads(),
                       c.imbalance, c.serial, variant);
  if (launch.blocks == 0) return variant;
  return ",\"longest_launch\":" + text_of({{"blocks", launch.blocks},
                                           {"block_threads", unless_zero(launch.block_threads)},
                                           {"shared_bytes", launch.shared_bytes},
                                           {"registers", unless_zero(launch.registers)},
                                           {"spilled_bytes", launch.spilled_bytes},
                                           {"resident_blocks", unless_zero(launch.resident_blocks)},
                                           {"variant", launch.variant}});
}

// A spreadsheet would run a cell that starts like a formula.
std::string csv_cell(const std::string& raw) {
  const std::string text = printable(raw);
  const size_t first = text.find_first_not_of(' ');
  std::string cell =
      first != std::string::npos && std::string_view("=+-@").find(text[first]) != std::string_view::npos
          ? "\"'"
          : "\"";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

std::string csv_cell(const std::optional<double>& value) {
  return value ? fmt::format("{:.3f}", *value) : "";
}

}  // namespace

std::string text_of(const json& value) {
  std::string text;
  for (const char c : value.dump(-1, ' ', true, json::error_handler_t::replace))
    c == '<' ? text += "\\u003c" : text += c;
  return text;
}

void write_summary(std::ostream& out, const Profile& profile, const std::vector<const Centre*>& centres) {
  std::vector<size_t> places(centres.size());
  for (size_t i = 0; i < centres.size(); ++i)
    places[static_cast<size_t>(centres[i] - profile.centres.data())] = i;
  std::string head = text_of({{"format", "futhark-rt-summary"},
                              {"version", kVersion},
                              {"backend", profile.backend},
                              {"device", profile.device},
                              {"has_timestamps", profile.has_timestamps},
                              {"notes", profile.notes},
                              {"event_count", profile.event_count},
                              {"busy_us", profile.busy},
                              {"peak_memory", profile.peak_memory},
                              {"peak_allocations", peaks_json(profile, places)},
                              {"pools", profile.pools},
                              {"findings", findings_json(profile, places)}});
  head.pop_back();
  out << head << ",\"cost_centres\":[";
  for (const Centre* c : centres)
    print(
        out,
        R"({}{{"name":{},"source":{},"category":{},"count":{},"total_us":{},"share":{},"mean_us":{},"max_us":{},)"
        R"("bytes":{},"gb_per_s":{},"label":{},"self_us":{}{}}})",
        c == centres.front() ? "\n" : ",\n", text_of(c->name), text_of(c->location), text_of(c->category),
        c->count, c->total, profile.share(*c), c->mean(), c->maximum, c->bytes,
        text_of(unless_zero(c->gb_per_s())), text_of(c->label), c->self, details_json(*c));
  out << ']';
}

void write_json(std::ostream& out, const Profile& profile) {
  write_summary(out, profile, profile.ranked());
  out << "}\n";
}

void write_json(std::ostream& out, const Comparison& comparison) {
  const auto entry = [](const Change& c) {
    return json{{"name", c.name},
                {"old_us", or_null(c.before)},
                {"new_us", or_null(c.after)},
                {"percent", or_null(c.percent())},
                {"label", c.label},
                {"source", c.location}};
  };
  json centres = json::array();
  for (const Change& change : comparison.centres) centres.push_back(entry(change));
  constexpr std::array kCaveatKinds{"note", "mismatch", "failure"};
  json caveats = json::array();
  for (const Caveat& caveat : comparison.caveats)
    caveats.push_back({{"kind", kCaveatKinds[static_cast<size_t>(caveat.kind)]}, {"text", caveat.text}});
  out << text_of({{"format", "futhark-rt-diff"},
                  {"version", kVersion},
                  {"total", entry(comparison.total)},
                  {"caveats", caveats},
                  {"cost_centres", centres}})
      << '\n';
}

void write_csv(std::ostream& out, const Profile& profile) {
  out << "name,source,category,count,total_us,share,mean_us,max_us,bytes,gb_per_s,label,self_us\n";
  for (const Centre* c : profile.ranked())
    print(out, "{},{},{},{},{:.3f},{:.4f},{:.3f},{:.3f},{:.0f},{},{},{:.3f}\n", csv_cell(c->name),
          csv_cell(c->location), csv_cell(c->category), c->count, c->total, profile.share(*c), c->mean(),
          c->maximum, c->bytes, c->gb_per_s() > 0 ? csv_cell(c->gb_per_s()) : "", csv_cell(c->label),
          c->self);
}

void write_csv(std::ostream& out, const Comparison& comparison) {
  out << "name,old_us,new_us,percent,label,source\n";
  for (const Change& c : comparison.centres)
    print(out, "{},{},{},{},{},{}\n", csv_cell(c.name), csv_cell(c.before), csv_cell(c.after),
          csv_cell(c.percent()), csv_cell(c.label), csv_cell(c.location));
}

void write_trace(std::ostream& out, const Profile& profile) {
  print(
      out,
      R"({{"otherData":{{"notes":{}}},"traceEvents":[{{"ph":"M","pid":1,"name":"process_name","args":{{"name":{}}}}})",
      text_of(profile.notes),
      text_of(profile.has_timestamps ? profile.backend + " " + profile.device
                                     : "no timestamps: laid end to end"));
  for (size_t lane = 0; lane < profile.lanes.size(); ++lane)
    print(out, R"(,{{"ph":"M","pid":1,"tid":{},"name":"thread_name","args":{{"name":{}}}}})", lane + 1,
          text_of(profile.lanes[lane]));

  std::vector<std::string> fixed;
  fixed.reserve(profile.centres.size());
  for (const Centre& c : profile.centres)
    fixed.push_back(fmt::format(R"("name":{},"cat":{},"args":{{"name":{},"source":{})", text_of(c.label),
                                text_of(c.category), text_of(c.name), text_of(c.location)));
  // These lines come by the million, so their formats are compiled.
  fmt::memory_buffer line;
  const auto end_line = [&] {
    line.append(std::string_view("}}"));
    out.write(line.data(), static_cast<std::streamsize>(line.size()));
    line.clear();
  };
  const fmt::appender to_line(line);
  for (const Interval& e : profile.events) {
    if (e.part == Part::fork) continue;
    fmt::format_to(to_line,
                   FMT_COMPILE(",\n{{\"ph\":\"X\",\"pid\":1,\"tid\":{},\"ts\":{:.3f},\"dur\":{:.3f},{}"),
                   e.lane + 1, e.start, e.duration, fixed[e.centre]);
    if (e.bytes > 0) fmt::format_to(to_line, FMT_COMPILE(",\"bytes\":{}"), e.bytes);
    end_line();
  }
  for (const auto& [space, samples] : profile.memory) {
    const std::string name = text_of("memory in " + space);
    for (const Sample& s : samples) {
      fmt::format_to(
          to_line,
          FMT_COMPILE(",\n{{\"ph\":\"C\",\"pid\":1,\"ts\":{:.3f},\"name\":{},\"args\":{{\"bytes\":{}"),
          s.time, name, s.bytes);
      end_line();
    }
  }
  out << "]}\n";
}

}  // namespace futhark_rt::tools
