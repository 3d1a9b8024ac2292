#include "cc/rewrite.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <stdexcept>

#include "cc/lines.hpp"

namespace futhark_rt::cc {
namespace {

enum class Action { keep, cut };

struct Section {
  std::string_view name;
  Action action;
  std::string_view glue{};  // the header that takes its place
};

constexpr std::array kSections{
    Section{"util", Action::cut, "helpers.h"},
    Section{"cache", Action::cut},
    Section{"half", Action::keep},
    Section{"timing", Action::cut},
    Section{"lock", Action::cut},
    Section{"free_list", Action::cut},
    Section{"event_list", Action::cut},
    Section{"values", Action::keep},
    Section{"server", Action::keep},
    Section{"tuning", Action::cut},
    Section{"scalar", Action::keep},
    Section{"scalar_f16", Action::keep},
    Section{"context_prototypes", Action::cut},
    Section{"scheduler", Action::cut},
    Section{"gpu_prototypes", Action::cut},
    Section{"backends/c", Action::cut, "backend.h"},
    Section{"backends/multicore", Action::cut, "backend.h"},
    Section{"backends/opencl", Action::cut, "backend.h"},
    Section{"backends/cuda", Action::cut, "backend.h"},
    Section{"gpu", Action::cut},
    Section{"context", Action::cut, "context.h"},
    Section{"copy", Action::cut, "copy.h"},
};

struct Marker {
  bool opens;
  std::string_view name;
};

// "// Start of NAME.h" or "// End of NAME.h", in the several spellings that Futhark uses.
std::optional<Marker> parse_marker(std::string_view line) {
  const auto eat = [&](std::string_view prefix) {
    const bool found = line.starts_with(prefix);
    if (found) line.remove_prefix(prefix.size());
    return found;
  };
  const bool opens = eat("// Start of ") || eat("// start of ");
  if (!opens && !eat("// End of ")) return std::nullopt;
  eat("of ");
  if (line.ends_with('.')) line.remove_suffix(1);
  if (!line.ends_with(".h") || contains(line, " ")) return std::nullopt;
  line.remove_suffix(2);
  return Marker{opens, line};
}

Lines split(std::string_view source) {
  if (source.starts_with("\xEF\xBB\xBF")) source.remove_prefix(3);
  Lines lines;
  while (!source.empty()) {
    const std::string_view line = source.substr(0, source.find('\n'));
    source.remove_prefix(std::min(line.size() + 1, source.size()));
    lines.emplace_back(line.substr(0, line.find_last_not_of(" \t\r") + 1));
  }
  return lines;
}

std::string c_string(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text)
    literal += c == '"' || c == '\\' || c == '?' || (c >= 0 && c < ' ')
                   ? fmt::format("\\{:03o}", static_cast<int>(c))
                   : std::string(1, c);
  return literal + '"';
}

// Returns the line of the section's closing marker.
size_t end_of(const Lines& lines, size_t start, std::string_view name) {
  for (size_t i = start + 1; i < lines.size(); ++i) {
    const std::optional<Marker> marker = parse_marker(lines[i]);
    if (!marker) continue;
    if (!marker->opens && marker->name == name) return i;
    throw std::runtime_error(
        fmt::format("line {}: section '{}.h' is inside section '{}.h'", i + 1, marker->name, name));
  }
  throw std::runtime_error(fmt::format("section '{}.h' never ends; is the file cut short?", name));
}

void replace_sections(Lines& lines) {
  std::set<std::string_view> glue_placed;
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::optional<Marker> marker = parse_marker(lines[i]);
    if (!marker || !marker->opens) continue;
    const auto* section = std::find_if(kSections.begin(), kSections.end(),
                                       [&](const Section& s) { return s.name == marker->name; });
    if (section == kSections.end())
      throw std::runtime_error(fmt::format("line {}: unknown section '{}.h'", i + 1, marker->name));

    const auto first = lines.begin() + static_cast<ptrdiff_t>(i);
    i = end_of(lines, i, section->name);
    if (section->action == Action::keep) continue;
    const auto last = lines.begin() + static_cast<ptrdiff_t>(i) + 1;
    const bool has_provenance =
        section->name == "context_prototypes" &&
        std::any_of(first, last, [](const std::string& line) { return contains(line, "provenance"); });
    std::fill(first, last, "");
    if (has_provenance) *first = "#define FUTHARK_RT_GLUE_HAS_PROVENANCE";
    if (section->glue.empty()) continue;
    *first = fmt::format("{}{}>", kGlueInclude, section->glue);
    glue_placed.insert(section->glue);
  }
  for (const Section& section : kSections)
    if (!section.glue.empty() && !glue_placed.contains(section.glue))
      throw std::runtime_error(fmt::format(
          "section '{}.h' is missing", section.name.starts_with("backends/") ? "backends/*" : section.name));
}

}  // namespace

bool is_generated(std::string_view source) {
  if (contains(source, fmt::format("\n{}helpers.h>", kGlueInclude))) return false;
  return contains(source, "\n// Start of context_prototypes.h") ||
         contains(source, "\n#define FUTHARK_BACKEND_") || source.starts_with("// Generated by Futhark");
}

std::string rewrite(std::string_view source, std::string_view name) {
  Lines lines = split(source);
  try {
    replace_sections(lines);
    patch_generated_code(lines);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("{}: {}\nfuthark-rt supports the unedited output of {}.", name,
                                         error.what(), kSupportedReleases));
  }
  std::string result = fmt::format("#line 1 {}\n", c_string(name));
  for (const std::string& line : lines) result.append(line).push_back('\n');
  return result;
}

}  // namespace futhark_rt::cc
