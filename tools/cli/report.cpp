#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "cli/commands.hpp"
#include "cli/terminal.hpp"
#include "report/formats.hpp"

namespace futhark_rt::tools {
namespace {

Screen screen_for(const ReportRequest& request) {
  constexpr long kUnlimited = 1000;
  constexpr long kNarrowest = 30;
  const bool terminal = request.output.empty() && isatty(STDOUT_FILENO) != 0;
  winsize size{};
  if (terminal) ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  const char* columns = std::getenv("COLUMNS");
  long width = size.ws_col != 0 || columns == nullptr ? size.ws_col : std::strtol(columns, nullptr, 10);
  if (width <= 0) width = terminal ? 80 : kUnlimited;
  return {static_cast<size_t>(std::max(width, kNarrowest)), terminal && std::getenv("NO_COLOR") == nullptr,
          request.top};
}

template <class Subject>
void write(const ReportRequest& request, const Subject& subject) {
  std::ofstream file;
  if (!request.output.empty()) file.open(request.output, std::ios::binary);
  std::ostream& out = request.output.empty() ? std::cout : file;
  if (out && request.format == "table") write_table(out, subject, screen_for(request));
  if (out && request.format == "json") write_json(out, subject);
  if (out && request.format == "csv") write_csv(out, subject);
  if constexpr (std::is_same_v<Subject, Profile>) {
    if (out && request.format == "trace") write_trace(out, subject);
    if (out && request.format == "html") write_html(out, subject);
  }
  if (!out.flush())
    throw std::runtime_error(fmt::format("{}: cannot write: {}",
                                         request.output.empty() ? "standard output" : request.output,
                                         std::strerror(errno)));
}

}  // namespace

int report(const ReportRequest& request) {
  std::error_code ignored;
  for (const std::string& input : {request.input, request.old})
    if (std::filesystem::equivalent(input, request.output, ignored))
      throw std::runtime_error(fmt::format("{}: -o would overwrite this input", input));
  if (!request.old.empty() && (request.format == "trace" || request.format == "html"))
    throw std::runtime_error("--diff writes a table, json or csv");

  const Profile profile = load_profile(request.input);
  if (request.old.empty()) {
    write(request, profile);
    if (request.format == "csv" || request.format == "trace")
      for (const std::string& note : profile.notes) std::cerr << "futhark-rt: " << printable(note) << '\n';
    return 0;
  }

  const Profile old = load_profile(request.old);
  // An empty profile would pass any limit.
  if (request.fail_over && (old.events.empty() || profile.events.empty()))
    throw std::runtime_error(
        fmt::format("{}: no events to compare", old.events.empty() ? request.old : request.input));
  const Comparison comparison = compare(old, profile);
  write(request, comparison);
  if (!request.fail_over) return 0;
  const std::vector<const Change*> slowdowns = comparison.slowdowns(*request.fail_over);
  for (const Change* change : slowdowns)
    fmt::print(stderr, "futhark-rt: {} is {:.1f}% slower, over the limit of {}%\n", printable(change->name),
               change->percent().value_or(0), *request.fail_over);
  return slowdowns.empty() ? 0 : 1;
}

}  // namespace futhark_rt::tools
