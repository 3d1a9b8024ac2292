// JSON, CSV, the trace and the page. Events are written as they go, never built into a tree.
#include <fmt/compile.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "cli/terminal.hpp"
#include "embedded/page.html.hpp"
#include "embedded/page.js.hpp"
#include "report/formats.hpp"

namespace futhark_rt::tools {
namespace {

using nlohmann::json;

constexpr int kVersion = 1;

template <class... Args>
void print(std::ostream& out, fmt::format_string<Args...> format, Args&&... args) {
  fmt::memory_buffer text;
  fmt::format_to(std::back_inserter(text), format, std::forward<Args>(args)...);
  out.write(text.data(), static_cast<std::streamsize>(text.size()));
}

// ASCII only, and with '<' escaped, so that it is as safe inside a script element as on a terminal.
std::string text_of(const json& value) {
  std::string text;
  for (const char c : value.dump(-1, ' ', true)) c == '<' ? text += "\\u003c" : text += c;
  return text;
}

json or_null(const std::optional<double>& value) { return value ? json(*value) : json(); }

// All but the closing brace. `centres` may be many, so each is written on its own.
void write_summary(std::ostream& out, const Profile& profile, const std::vector<const Centre*>& centres) {
  json findings = json::array();
  for (const Finding& f : findings_of(profile))
    findings.push_back({{"kind", f.kind}, {"text", f.text}, {"source", f.location}});
  std::string head = text_of({{"format", "futhark-rt-summary"},
                              {"version", kVersion},
                              {"backend", profile.backend},
                              {"device", profile.device},
                              {"has_timestamps", profile.has_timestamps},
                              {"notes", profile.notes},
                              {"event_count", profile.events.size()},
                              {"busy_us", profile.busy},
                              {"peak_memory", profile.peak_memory},
                              {"pools", profile.pools},
                              {"findings", findings}});
  head.pop_back();
  out << head << ",\"cost_centres\":[";
  for (const Centre* c : centres)
    print(
        out,
        R"({}{{"name":{},"source":{},"category":{},"count":{},"total_us":{},"share":{},"mean_us":{},"max_us":{},"bytes":{},"gb_per_s":{}}})",
        c == centres.front() ? "\n" : ",\n", text_of(c->name), text_of(c->location), text_of(c->category),
        c->count, c->total, profile.share(*c), c->mean(), c->maximum, c->bytes,
        text_of(c->gb_per_s() > 0 ? json(c->gb_per_s()) : json()));
  out << ']';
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

struct TimelineRow {
  uint32_t lane;
  double end;
  std::vector<uint32_t> events;
};

// Each lane gets as many rows as its events nest, so that none in a row overlap.
std::vector<std::vector<TimelineRow>> rows_by_lane(const Profile& profile) {
  constexpr size_t kMaxDepth = 8;
  constexpr double kRounding = 1e-3;
  std::vector<std::vector<TimelineRow>> lanes(profile.lanes.size());
  for (uint32_t i = 0; i < profile.events.size(); ++i) {
    const Interval& event = profile.events[i];
    std::vector<TimelineRow>& rows = lanes[event.lane];
    size_t depth = 0;
    while (depth < rows.size() && depth + 1 < kMaxDepth && rows[depth].end > event.start + kRounding) ++depth;
    if (depth == rows.size()) rows.push_back({event.lane, 0, {}});
    rows[depth].end = event.start + event.duration;
    rows[depth].events.push_back(i);
  }
  return lanes;
}

void write_page_data(std::ostream& out, const Profile& profile) {
  std::vector<const Centre*> in_order;
  in_order.reserve(profile.centres.size());
  for (const Centre& centre : profile.centres) in_order.push_back(&centre);
  write_summary(out, profile, in_order);

  const char* comma = "";
  out << ",\"rows\":[";
  for (const std::vector<TimelineRow>& rows : rows_by_lane(profile)) {
    for (const TimelineRow& row : rows) {
      print(out, "{}{{\"lane\":{},\"events\":[", std::exchange(comma, ","),
            text_of(&row == rows.data() ? profile.lanes[row.lane] : ""));
      for (const uint32_t i : row.events)
        print(out, "{}{:.3f},{:.3f},{}", i == row.events.front() ? "" : ",", profile.events[i].start,
              profile.events[i].duration, profile.events[i].centre);
      out << "]}";
    }
  }
  comma = "";
  out << "],\"memory\":[";
  for (const auto& [space, samples] : profile.memory) {
    print(out, "{}{{\"space\":{},\"samples\":[", std::exchange(comma, ","), text_of(space));
    for (const Sample& sample : samples)
      print(out, "{}{:.3f},{}", &sample == samples.data() ? "" : ",", sample.time, sample.bytes);
    out << "]}";
  }
  out << "]}";
}

}  // namespace

void write_json(std::ostream& out, const Profile& profile) {
  write_summary(out, profile, profile.ranked());
  out << "}\n";
}

void write_json(std::ostream& out, const Comparison& comparison) {
  const auto entry = [](const Change& c) {
    return json{{"name", c.name},
                {"old_us", or_null(c.before)},
                {"new_us", or_null(c.after)},
                {"percent", or_null(c.percent())}};
  };
  json centres = json::array();
  for (const Change& change : comparison.centres) centres.push_back(entry(change));
  out << text_of({{"format", "futhark-rt-diff"},
                  {"version", kVersion},
                  {"total", entry(comparison.total)},
                  {"cost_centres", centres}})
      << '\n';
}

void write_csv(std::ostream& out, const Profile& profile) {
  out << "name,source,category,count,total_us,share,mean_us,max_us,bytes,gb_per_s\n";
  for (const Centre* c : profile.ranked())
    print(out, "{},{},{},{},{:.3f},{:.4f},{:.3f},{:.3f},{:.0f},{}\n", csv_cell(c->name),
          csv_cell(c->location), csv_cell(c->category), c->count, c->total, profile.share(*c), c->mean(),
          c->maximum, c->bytes, c->gb_per_s() > 0 ? csv_cell(c->gb_per_s()) : "");
}

void write_csv(std::ostream& out, const Comparison& comparison) {
  out << "name,old_us,new_us,percent\n";
  for (const Change& c : comparison.centres)
    print(out, "{},{},{},{}\n", csv_cell(c.name), csv_cell(c.before), csv_cell(c.after),
          csv_cell(c.percent()));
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
    fixed.push_back(fmt::format(R"("name":{},"cat":{},"args":{{"source":{})", text_of(c.name),
                                text_of(c.category), text_of(c.location)));
  // These lines come by the million, so their formats are compiled.
  fmt::memory_buffer line;
  const auto end_line = [&] {
    line.append(std::string_view("}}"));
    out.write(line.data(), static_cast<std::streamsize>(line.size()));
    line.clear();
  };
  const fmt::appender to_line(line);
  for (const Interval& e : profile.events) {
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

void write_html(std::ostream& out, const Profile& profile) {
  out << embedded::page_html << R"(<script type="application/json" id="data">)";
  write_page_data(out, profile);
  out << "</script>\n<script>\n" << embedded::page_js << "</script>\n";
}

}  // namespace futhark_rt::tools
