#include "backends/gpu/adapt/ledger.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"

namespace futhark_rt::core::adapt {
namespace {

using State = Entry::State;

// Then a line with the savings, and a line for each entry.
constexpr std::string_view kLedgerFormat = "futhark-rt variants 1";

bool is_compiled(const Entry& entry) { return entry.state != State::seen; }

size_t count_compiled(const Ledger::Entries& entries) {
  return static_cast<size_t>(std::count_if(entries.begin(), entries.end(), is_compiled));
}

Entry entry_for(const Group& group, State state) {
  return {group.guard, state, false, group.blocks / group.launches, group.threads};
}

void order_general_variant(Ledger::Entries& entries, const Group& group) {
  Entry general = entry_for(group, State::ordered);
  general.is_general = true;
  for (const Entry& entry : entries) {
    if (is_compiled(entry) && entry.guard.covers(group.guard)) return;
    general.guard.widen_to(entry.guard);
  }
  if (count_compiled(entries) < Ledger::kMaxCompiled) entries.push_back(general);
}

bool learn_later(Ledger::Entries& entries, const Group& group) {
  // The last places are kept for general variants.
  const bool has_room = count_compiled(entries) + 2 < Ledger::kMaxCompiled;
  for (Entry& entry : entries) {
    if (entry.guard != group.guard && (entry.is_general || !entry.guard.covers(group.guard))) continue;
    if (is_compiled(entry) || !has_room) return false;
    entry.state = State::ordered;
    return true;
  }
  order_general_variant(entries, group);
  if (entries.size() - count_compiled(entries) == Ledger::kMaxSeen)
    entries.erase(std::find_if_not(entries.begin(), entries.end(), is_compiled));
  entries.push_back(entry_for(group, State::seen));
  return true;
}

std::optional<Entry> parse_entry(const std::vector<std::string_view>& words) {
  constexpr size_t kFirstNumber = 3;
  std::array<int64_t, 5> numbers{};
  if (words.size() != kFirstNumber + numbers.size()) return std::nullopt;
  for (size_t i = 0; i < numbers.size(); ++i)
    if ((numbers[i] = parse_integer(words[kFirstNumber + i]).value_or(-1)) < 0) return std::nullopt;
  const std::optional<Guard> guard = Guard::parse(words[1]);
  if (!guard || numbers[0] > static_cast<int64_t>(State::dropped)) return std::nullopt;
  return Entry{*guard,     static_cast<State>(numbers[0]), numbers[1] != 0, numbers[2], numbers[3],
               numbers[4], std::string(words[2])};
}

}  // namespace

bool learn(Ledger::Entries& entries, const std::vector<Group>& groups) {
  const bool is_first = entries.empty();
  bool changed = false;
  for (const Group& group : groups) {
    if (is_first) entries.push_back(entry_for(group, State::ordered));
    changed |= is_first || learn_later(entries, group);
  }
  return changed;
}

Ledger Ledger::parse(std::string_view text) {
  const std::vector<std::string_view> lines = split(text, "\n");
  if (lines.size() < 2 || lines[0] != kLedgerFormat) return {};
  Ledger ledger;
  ledger.savings_ns = parse_integer(lines[1]).value_or(0);
  for (size_t i = 2; i < lines.size(); ++i) {
    const std::vector<std::string_view> words = split(lines[i], " ");
    const std::optional<Entry> entry = parse_entry(words);
    if (!entry) return {};
    ledger.of(std::string(words[0])).push_back(*entry);
  }
  return ledger;
}

std::string Ledger::text() const {
  std::string text = fmt::format("{}\n{}\n", kLedgerFormat, savings_ns);
  for (const auto& [kernel, entries] : kernels_)
    for (const Entry& entry : entries)
      text += fmt::format("{} {} {} {} {:d} {} {} {}\n", kernel, entry.guard.text(), entry.recipe,
                          static_cast<int>(entry.state), entry.is_general, entry.usual_blocks,
                          entry.usual_threads, entry.trial_ns);
  return text;
}

}  // namespace futhark_rt::core::adapt
