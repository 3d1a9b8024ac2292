// What has been learned about a program's kernels, in this process and earlier ones, and what to compile
// next.
#pragma once

#include <list>
#include <map>

#include "backends/gpu/adapt/observations.hpp"

namespace futhark_rt::core::adapt {

struct Entry {
  enum class State {
    seen,     // once; it is compiled if it comes again
    ordered,  // the compiler has been asked, and its variants have not been tried
    kept,     // `recipe` names the winners, with a + between them
    dropped   // no variant was both right and faster
  };

  Guard guard;
  State state = State::seen;
  bool is_general = false;  // made by widening others, for launches that no other admits
  int64_t usual_blocks = 0;
  int64_t usual_threads = 0;
  int64_t trial_ns = 0;  // if a trial was put off because it would take this long
  std::string recipe = "-";
};

class Ledger {
 public:
  // No kernel is compiled more often than this, however its sizes change.
  static constexpr size_t kMaxCompiled = 12;
  static constexpr size_t kMaxSeen = 8;
  static constexpr int64_t kFirstSavingsNs = 2'000'000'000;

  using Entries = std::list<Entry>;  // entries that have been ordered never move

  // Text that is not a ledger of this version gives an empty one.
  static Ledger parse(std::string_view text);
  std::string text() const;

  Entries& of(const std::string& kernel) { return kernels_[kernel]; }
  bool has(const std::string& kernel) const { return kernels_.contains(kernel); }
  // Of the names that start so.
  ptrdiff_t count_from(const std::string& start) const {
    return std::distance(kernels_.lower_bound(start), kernels_.lower_bound(start + '\x7f'));
  }

  // The time that trials may still take from runs of the program.
  int64_t savings_ns = kFirstSavingsNs;

 private:
  std::map<std::string, Entries> kernels_;
};

// Takes in what was observed of a kernel since the last time. Returns whether the entries changed.
//
// The first groups are all ordered. After that, new values show that the program's sizes change: they get one
// general variant with the earlier ones, and a variant of their own only if they come back.
bool learn(Ledger::Entries& entries, const std::vector<Group>& groups);

}  // namespace futhark_rt::core::adapt
