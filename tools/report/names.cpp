#include "report/names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace futhark_rt::tools {
namespace {

constexpr std::string_view kDigits = "0123456789";

bool cut_suffix(std::string_view& text, std::string_view suffix) {
  const bool found = text.ends_with(suffix);
  if (found) text.remove_suffix(suffix.size());
  return found;
}

// Takes "_123" off the end.
std::optional<int64_t> cut_number(std::string_view& text) {
  const size_t bar = text.find_last_not_of(kDigits);
  int64_t number = 0;
  if (bar == std::string_view::npos || text[bar] != '_' ||
      std::from_chars(text.data() + bar + 1, text.data() + text.size(), number).ec != std::errc())
    return std::nullopt;
  text = text.substr(0, bar);
  return number;
}

// Takes a number off the front, if it comes after `lead`.
int64_t take_number(std::string_view& text, char lead) {
  int64_t number = 0;
  if (!text.starts_with(lead)) return 0;
  const char* end = std::from_chars(text.data() + 1, text.data() + text.size(), number).ptr;
  text.remove_prefix(static_cast<size_t>(end - text.data()));
  return number;
}

std::string kind_of(std::string_view stem) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 12> kKinds{{
      {"segmap_intrablock", "block-wide map"},
      {"segmap", "map"},
      {"segred_nonseg", "reduce"},
      {"segred_small", "reduce of short rows"},
      {"segred_large", "reduce of long rows"},
      {"segred", "reduce"},
      {"segscan", "scan"},
      {"seghist_local", "histogram in shared memory"},
      {"seghist_red", "histogram merge"},
      {"seghist", "histogram"},
      {"gpuseq", "scalar code"},
      {"copy", "copy"},
  }};
  for (const auto& [prefix, kind] : kKinds)
    if (stem.starts_with(prefix)) return std::string(kind);
  std::string words(stem);
  std::replace(words.begin(), words.end(), '_', ' ');
  return words;
}

// futhark_mc_segmap_task_1, futhark_mc_segmap_nested_task_2, futhark_mc_segmap_parloop_3[_total]
std::optional<GeneratedName> parse_loop(std::string_view name) {
  const bool forks = cut_suffix(name, "_total");
  const std::optional<int64_t> number = cut_number(name);
  const bool is_task = cut_suffix(name, "_task");
  if (!number || (!is_task && !cut_suffix(name, "_parloop"))) return std::nullopt;
  const bool is_nested = cut_suffix(name, "_nested");
  cut_number(name);
  const Part part = is_task ? Part::whole : (forks ? Part::fork : Part::chunk);
  return GeneratedName{kind_of(name), std::string(name), *number, true, part, is_nested};
}

// main.segmap_1, lifted_step_2.segred_nonseg_3
std::optional<GeneratedName> parse_kernel(std::string_view name) {
  const std::optional<int64_t> number = cut_number(name);
  const size_t dot = name.rfind('.');
  if (!number || dot == std::string_view::npos) return std::nullopt;
  // The compiler's own numbers start in the thousands; a smaller one is part of what the user wrote.
  constexpr int64_t kFirstGeneratedNumber = 1000;
  std::string_view function = name.substr(0, dot);
  if (cut_number(function).value_or(0) < kFirstGeneratedNumber) function = name.substr(0, dot);
  return GeneratedName{kind_of(name.substr(dot + 1)), fmt::format("{}{}", function, name.substr(dot)),
                       *number, false};
}

// FILE:LINE[:COLUMN[-COLUMN]] or FILE:LINE:COLUMN-LINE:COLUMN
std::optional<Position> parse_position(std::string_view frame) {
  const size_t colon = frame.find(':', frame.find_last_not_of("0123456789:-") + 1);
  if (colon == std::string_view::npos || colon == 0) return std::nullopt;
  std::string_view rest = frame.substr(colon);
  Position position{std::string(frame.substr(0, colon)), take_number(rest, ':'), take_number(rest, ':'),
                    take_number(rest, '-')};
  if (!rest.empty()) position.end_column = 0;
  return position.line > 0 ? std::optional(std::move(position)) : std::nullopt;
}

std::string label_of(const Centre& centre, const std::optional<GeneratedName>& generated) {
  const std::vector<Position> positions = positions_of(centre.location);
  if (!positions.empty())
    return fmt::format("{} {}", generated ? generated->kind : centre.name, positions.back().text());
  return generated && generated->is_loop ? fmt::format("{} loop {}", generated->kind, generated->number)
                                         : centre.name;
}

}  // namespace

std::optional<GeneratedName> parse_generated(const Centre& centre) {
  constexpr std::string_view kLoopPrefix = "futhark_mc_";
  const std::string_view name = centre.own_name;
  if (name.starts_with(kLoopPrefix) && (centre.category == "task" || centre.category.empty()))
    return parse_loop(name.substr(kLoopPrefix.size()));
  return centre.category == "kernel" || centre.category.empty() ? parse_kernel(name) : std::nullopt;
}

std::string Position::text() const {
  const std::string name = file.substr(file.rfind('/') + 1);
  return column > 0 ? fmt::format("{}:{}:{}", name, line, column) : fmt::format("{}:{}", name, line);
}

std::vector<Position> positions_of(std::string_view location) {
  constexpr size_t kMaxFrames = 256;
  constexpr std::string_view kArrow = "->";
  std::vector<Position> positions;
  while (!location.empty() && positions.size() < kMaxFrames) {
    const size_t arrow = location.rfind(kArrow);
    const bool is_first = arrow == std::string_view::npos;
    const std::string_view frame = is_first ? location : location.substr(arrow + kArrow.size());
    if (auto position = parse_position(frame); position && !frame.starts_with("/prelude/"))
      positions.push_back(std::move(*position));
    location = location.substr(0, is_first ? 0 : arrow);
  }
  std::reverse(positions.begin(), positions.end());
  return positions;
}

void name_centres(Profile& profile) {
  std::map<std::string, int> uses;
  for (Centre& centre : profile.centres) {
    const std::optional<GeneratedName> generated = parse_generated(centre);
    if (generated) centre.kind = generated->kind;
    centre.label = label_of(centre, generated);
    if (profile.benchmarks.size() > 1 && centre.category != "run") {
      centre.name.insert(0, centre.benchmark + ": ");
      centre.label.insert(0, centre.benchmark + ": ");
    }
    // A function that is inlined twice has two loops at one position.
    if (const int use = ++uses[centre.label]; use > 1) centre.label += fmt::format(" #{}", use);
    if (!centre.variant.empty()) centre.label += fmt::format(" [{}]", centre.variant);
  }
}

}  // namespace futhark_rt::tools
