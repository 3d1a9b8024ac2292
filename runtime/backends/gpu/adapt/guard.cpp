#include "backends/gpu/adapt/guard.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "backends/gpu/adapt/text.hpp"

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

}  // namespace futhark_rt::core::adapt
