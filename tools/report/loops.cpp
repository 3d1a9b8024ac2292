// The multicore backend records three kinds of event for one loop: the whole "task", the fork within it, and
// each chunk that a thread ran. Here they become one centre.
#include <algorithm>
#include <tuple>

#include "report/names.hpp"

namespace futhark_rt::tools {
namespace {

struct LoopPiece {
  uint32_t centre;
  GeneratedName name;
};

// How much of each fork's time the slowest thread spent beyond the average. Where forks of one loop overlap,
// as those of an inner loop do, chunks cannot be told apart, and nothing is counted.
class ForkBalance {
 public:
  void add(const Interval& event) {
    if (event.part == Part::chunk) {
      busy_[event.lane] += event.duration;
      return;
    }
    const bool overlaps = event.start < end_;
    is_shared_ |= overlaps;
    finish();
    is_shared_ = overlaps;
    end_ = std::max(end_, event.end());
  }

  double finish() {
    double most = 0;
    double sum = 0;
    for (const auto& [lane, time] : busy_) {
      most = std::max(most, time);
      sum += time;
    }
    if (!is_shared_ && !busy_.empty()) lost_ += most - sum / static_cast<double>(busy_.size());
    busy_.clear();
    return lost_;
  }

 private:
  std::map<uint32_t, double> busy_;
  double end_ = 0;
  bool is_shared_ = false;
  double lost_ = 0;
};

// The compiler numbers a loop's task before its other pieces, and gives them all one location. Returns, for
// each centre, the one that it becomes part of.
std::vector<uint32_t> find_owners(const Profile& profile, std::vector<LoopPiece>& pieces) {
  std::vector<uint32_t> owners(profile.centres.size());
  for (uint32_t i = 0; i < owners.size(); ++i) owners[i] = i;
  const auto place = [&](const LoopPiece& piece) {
    return std::tie(profile.centres[piece.centre].benchmark, profile.centres[piece.centre].location);
  };
  std::sort(pieces.begin(), pieces.end(), [&](const LoopPiece& a, const LoopPiece& b) {
    return std::tuple(place(a), a.name.number, a.name.part) <
           std::tuple(place(b), b.name.number, b.name.part);
  });
  const LoopPiece* task = nullptr;
  for (LoopPiece& piece : pieces) {
    const bool follows = task != nullptr && place(*task) == place(piece);
    const bool is_version =
        follows && piece.name.is_nested && !task->name.is_nested && task->name.stem == piece.name.stem;
    if (follows && (piece.name.part != Part::whole || is_version)) {
      owners[piece.centre] = task->centre;
    } else {
      piece.name.part = Part::whole;  // even if it is not a task: that was dropped, or never ended
      task = &piece;
    }
  }
  return owners;
}

}  // namespace

void merge_loops(Profile& profile) {
  std::vector<LoopPiece> pieces;
  for (uint32_t i = 0; i < profile.centres.size(); ++i)
    if (auto name = parse_generated(profile.centres[i]); name && name->is_loop)
      pieces.push_back({i, std::move(*name)});
  if (pieces.empty()) return;
  const std::vector<uint32_t> owners = find_owners(profile, pieces);

  std::vector<Part> parts(owners.size(), Part::whole);
  std::map<std::pair<uint32_t, int64_t>, ForkBalance> forks;
  std::vector<ForkBalance*> fork_of(owners.size());
  for (const auto& [index, name] : pieces) {
    Centre& owner = profile.centres[owners[index]];
    owner.is_loop = true;
    if (owner.variant.empty()) owner.variant = profile.centres[index].variant;
    parts[index] = name.part;
    if (name.part != Part::whole) fork_of[index] = &forks[{owners[index], name.number}];
    if (name.part != Part::whole || owners[index] == index) continue;
    owner.count += profile.centres[index].count;
    owner.total += profile.centres[index].total;
    owner.maximum = std::max(owner.maximum, profile.centres[index].maximum);
  }
  for (Interval& event : profile.events)
    if (fork_of[event.centre] != nullptr) event.part = parts[event.centre];
  sort_events(profile);
  for (const Interval& event : profile.events)
    if (profile.has_timestamps && fork_of[event.centre] != nullptr) fork_of[event.centre]->add(event);
  for (auto& [key, fork] : forks) profile.centres[key.first].imbalance += fork.finish();

  std::vector<uint32_t> new_index(owners.size());
  std::vector<Centre> kept;
  for (uint32_t i = 0; i < owners.size(); ++i) {
    new_index[i] = static_cast<uint32_t>(kept.size());
    if (owners[i] == i) kept.push_back(std::move(profile.centres[i]));
  }
  profile.centres = std::move(kept);
  for (Interval& event : profile.events) event.centre = new_index[owners[event.centre]];
  for (auto& [time, centre] : profile.queued) centre = new_index[owners[centre]];
}

}  // namespace futhark_rt::tools
