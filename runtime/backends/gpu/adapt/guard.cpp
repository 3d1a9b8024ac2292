#include "backends/gpu/adapt/guard.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "core/text.hpp"

namespace futhark_rt::core::adapt {

bool Guard::covers(const Guard& other) const {
  return (facts & other.facts) == facts &&
         std::equal(values.begin(), values.end(), other.values.begin(), other.values.end(),
                    [](const auto& ours, const auto& theirs) { return !ours || ours == theirs; });
}

void Guard::widen_to(const Guard& other) {
  facts &= other.facts;
  for (size_t i = 0; i < values.size(); ++i)
    if (i >= other.values.size() || values[i] != other.values[i]) values[i].reset();
}

int Guard::strictness() const {
  const auto fixed = std::count_if(values.begin(), values.end(), [](const auto& v) { return v.has_value(); });
  return static_cast<int>(fixed) * (kMaxPointers + 2) + std::popcount(facts);
}

std::string Guard::text() const {
  std::string text = fmt::format("{:x}", facts);
  for (const auto& value : values) text += value ? fmt::format(",{:x}", *value) : ",*";
  return text;
}

std::optional<Guard> Guard::parse(std::string_view text) {
  std::vector<std::optional<uint64_t>> words;
  for (const std::string_view word : split(text, ",")) {
    std::optional<uint64_t>& value = words.emplace_back();
    if (word == "*") continue;
    const auto [end, error] = std::from_chars(word.begin(), word.end(), value.emplace(), 16);
    if (error != std::errc() || end != word.end()) return std::nullopt;
  }
  if (words.size() < 1 + kFirstScalar) return std::nullopt;
  return Guard{words[0].value_or(0), {words.begin() + 1, words.end()}};
}

passes::gpu::Known known_by(const Guard& guard, const Traits& traits) {
  const auto size = [&](size_t index) -> std::optional<int64_t> { return guard.values.at(index); };
  passes::gpu::Known known{
      size(Guard::kBlocks), size(Guard::kThreads), {}, (guard.facts & Guard::kNoFailureYet) != 0};
  size_t scalar = Guard::kFirstScalar;
  int pointer = 0;
  for (const Parameter& parameter : traits.parameters) {
    auto& argument = known.arguments.emplace_back();
    if (parameter.kind != Parameter::Kind::pointer) {
      argument.bits = guard.values.at(scalar++);
    } else if (pointer < Guard::kMaxPointers) {
      argument.is_distinct = (guard.facts >> pointer++ & 1) != 0;
    }
  }
  return known;
}

}  // namespace futhark_rt::core::adapt
