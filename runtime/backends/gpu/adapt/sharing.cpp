#include "backends/gpu/adapt/sharing.hpp"

namespace futhark_rt::core::adapt {

void Sharing::load(const Order::Item& item, const SharedCode& code) {
  if (code.binary.empty()) return;
  const Order& order = learning_.order();
  Loaded loaded{item, code.members, device_.load(code.binary, {order.source, order.options, true}), nullptr};
  loaded.kernel = loaded.module->kernel("futhark_rt_shared");
  if (device_.can_start_early()) device_.let_start_early(*loaded.kernel);
  loaded_.push_back(std::move(loaded));
}

const Member* Sharing::member_for(const Occasion& occasion, TryOut try_out) {
  const int64_t blocks = occasion.launch.grid[0];
  const int64_t threads = occasion.launch.block[0];
  if (!StepList::is_small(blocks, threads)) return nullptr;
  if (const Order::Item& item = learning_.sharing();
      item.kernel.size() != fetched_length_ && occasion.now >= next_look_) {
    next_look_ = occasion.now + kLookIntervalNs;
    if (const std::optional<std::string> stored = learning_.order().place_of(item).load()) {
      fetched_length_ = item.kernel.size();
      load(item, SharedCode::decode(*stored));
    }
  }
  Membership& place = occasion.kernel.membership;
  if (place.settled_for != loaded_.size() && occasion.now >= place.next_look) settle(occasion, try_out);
  return blocks * threads <= place.most_threads ? &place.member : nullptr;
}

void Sharing::settle(const Occasion& occasion, TryOut try_out) {
  const std::string& name = occasion.kernel.name;
  Membership& place = occasion.kernel.membership;
  const Loaded& code = loaded_.back();
  place = {.settled_for = loaded_.size()};
  const auto found = std::find(code.members.begin(), code.members.end(), name);
  if (found == code.members.end()) return;
  place.member = {code.kernel.get(), static_cast<uint16_t>(found - code.members.begin())};

  Entry& entry = learning_.entry_as_member(name, code.item);
  if (entry.state == Entry::State::ordered) {
    const std::optional<bool> is_admitted =
        try_out(place.member, *code.module, learning_.is_inherited(code.item));
    if (!is_admitted) {
      place = {.next_look = occasion.now + kLookIntervalNs};
      return;
    }
    entry.state = *is_admitted ? Entry::State::kept : Entry::State::dropped;
    entry.usual_blocks = occasion.launch.grid[0];
    entry.usual_threads = occasion.launch.block[0];
    learning_.note_change();
    if (*is_admitted) log_.print("kernel {} runs as the variant shared", name);
  }
  // More threads than the trial had may take turns, and be slower.
  if (entry.state == Entry::State::kept)
    place.most_threads = std::max(entry.usual_blocks * entry.usual_threads, StepList::kThreads);
}

}  // namespace futhark_rt::core::adapt
