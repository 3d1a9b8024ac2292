// The default output: a table that fits the terminal.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <sstream>

#include "cli/terminal.hpp"
#include "report/formats.hpp"

namespace futhark_rt::tools {
namespace {

using Row = std::vector<std::string>;

constexpr size_t kGap = 2;
constexpr size_t kNarrowestText = 12;
constexpr size_t kWidestText = 200;

// Never too few: a character of three or more bytes is taken for a wide one.
size_t cells_of(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return byte >= 0xE0 ? 2 : static_cast<size_t>(byte < 0x80 || byte >= 0xC0);
}

size_t cells_of(std::string_view text) {
  return std::transform_reduce(text.begin(), text.end(), size_t{0}, std::plus(),
                               [](char c) { return cells_of(c); });
}

// Keeps the end, where names and locations differ most.
std::string shortened(const std::string& text, size_t width) {
  if (cells_of(text) <= width) return text;
  size_t start = 0;
  for (size_t cells = cells_of(text);
       start < text.size() && (cells + 2 > width || cells_of(text[start]) == 0); ++start)
    cells -= cells_of(text[start]);
  return ".." + text.substr(start);
}

std::string styled(const Screen& screen, std::string_view code, const std::string& text) {
  return screen.colour ? fmt::format("\033[{}m{}\033[0m", code, text) : text;
}

void write_wrapped(std::ostream& out, const Screen& screen, std::string_view lead, const std::string& text,
                   std::string_view code = "0") {
  std::istringstream words(printable(text));
  std::string line(lead);
  for (std::string word; words >> word;) {
    word = shortened(word, screen.width - lead.size());
    if (line.size() > lead.size() && cells_of(line) + 1 + cells_of(word) > screen.width) {
      out << styled(screen, code, line) << '\n';
      line.assign(lead.size(), ' ');
    }
    line += (line.size() > lead.size() ? " " : "") + word;
  }
  out << styled(screen, code, line) << '\n';
}

// `text` are the columns that may be shortened; `optional` those to drop, in order, if that is not enough.
void write_rows(std::ostream& out, const Screen& screen, std::vector<Row> rows,
                const std::vector<size_t>& text, const std::vector<size_t>& optional) {
  std::vector<size_t> widths(rows[0].size());
  for (Row& row : rows)
    for (size_t c = 0; c < row.size(); ++c)
      widths[c] = std::max(widths[c], std::min(cells_of(row[c] = printable(row[c])), kWidestText));
  const auto too_wide = [&] {
    return std::transform_reduce(widths.begin(), widths.end(), size_t{0}, std::plus(),
                                 [](size_t w) { return w == 0 ? 0 : w + kGap; }) > screen.width + kGap;
  };
  for (auto drop = optional.begin(); too_wide();) {
    size_t& widest = widths[*std::max_element(text.begin(), text.end(),
                                              [&](size_t a, size_t b) { return widths[a] < widths[b]; })];
    if (widest > kNarrowestText) {
      --widest;
    } else if (drop != optional.end()) {
      widths[*drop++] = 0;
    } else {
      break;
    }
  }
  for (const Row& row : rows) {
    std::string line;
    for (size_t c = 0; c < row.size(); ++c) {
      if (widths[c] == 0) continue;
      const std::string cell = shortened(row[c], widths[c]);
      const std::string padding(widths[c] - cells_of(cell), ' ');
      line += (std::count(text.begin(), text.end(), c) != 0 ? cell + padding : padding + cell) +
              std::string(kGap, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    out << (&row == rows.data() ? styled(screen, "1", line) : line) << '\n';
  }
}

void write_remainder(std::ostream& out, const Screen& screen, size_t all) {
  if (all > screen.rows)
    write_wrapped(out, screen, "", fmt::format("and {} smaller ones; --top shows more", all - screen.rows),
                  "2");
}

}  // namespace

void write_table(std::ostream& out, const Profile& profile, const Screen& screen) {
  const std::string device =
      profile.backend.empty() ? "" : fmt::format("{} on {}: ", profile.backend, profile.device);
  write_wrapped(out, screen, "",
                fmt::format("{}{} events, {} busy", device, profile.events.size(), time_text(profile.busy)),
                "1");
  for (const std::string& note : profile.notes) write_wrapped(out, screen, "", note, "2");
  out << '\n';

  std::vector<Row> rows{{"cost centre", "count", "total", "share", "mean", "max", "GB/s", "source"}};
  for (const Centre* c : profile.ranked()) {
    if (rows.size() > screen.rows) break;
    rows.push_back({c->name, std::to_string(c->count), time_text(c->total),
                    fmt::format("{:.1f}%", 100 * profile.share(*c)), time_text(c->mean()),
                    time_text(c->maximum), c->gb_per_s() > 0 ? fmt::format("{:.1f}", c->gb_per_s()) : "",
                    c->location});
  }
  write_rows(out, screen, std::move(rows), {0, 7}, {5, 4, 6, 7, 1});
  write_remainder(out, screen, profile.centres.size());

  if (!profile.peak_memory.empty()) out << '\n';
  for (const auto& [space, peak] : profile.peak_memory) {
    std::string counts;
    if (const auto pool = profile.pools.find(space); pool != profile.pools.end())
      for (const auto& [name, count] : pool->second)
        counts += fmt::format("{} {} {}", counts.empty() ? "; pool:" : ",", count, name);
    write_wrapped(out, screen, "", fmt::format("Peak memory in {}: {}{}", space, bytes_text(peak), counts));
  }

  const std::vector<Finding> findings = findings_of(profile);
  if (!findings.empty()) out << '\n' << styled(screen, "1", "Findings") << '\n';
  for (const Finding& finding : findings)
    write_wrapped(out, screen, "- ",
                  finding.text + (finding.location.empty() ? "" : " Most at " + finding.location), "33");
}

void write_table(std::ostream& out, const Comparison& comparison, const Screen& screen) {
  const auto row = [](const Change& c) -> Row {
    const auto time = [](const std::optional<double>& value) { return value ? time_text(*value) : "-"; };
    const std::string percent =
        c.percent() ? fmt::format("{:+.1f}%", *c.percent()) : (!c.before ? "new" : (!c.after ? "gone" : ""));
    return {c.name, time(c.before), time(c.after),
            fmt::format("{}{}", c.growth() >= 0 ? "+" : "", time_text(c.growth())), percent};
  };
  std::vector<Row> rows{{"cost centre", "old", "new", "change", "percent"}};
  for (size_t i = 0; i < std::min(comparison.centres.size(), screen.rows); ++i)
    rows.push_back(row(comparison.centres[i]));
  rows.push_back(row(comparison.total));
  write_rows(out, screen, std::move(rows), {0}, {3, 1});
  write_remainder(out, screen, comparison.centres.size());
}

}  // namespace futhark_rt::tools
