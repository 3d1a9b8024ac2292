#include "mpi/exchange.hpp"

#include <algorithm>
#include <set>
#include <thread>
#include <utility>

namespace futhark_rt::mpi {
namespace {

// Ranks may wait for their plans in different orders, so a waiting rank has to advance all of its own.
struct RunningPlans {
  std::mutex mutex;
  std::set<Exchange*> plans;
};

RunningPlans& running_plans() {
  static RunningPlans& running = *new RunningPlans;  // a plan may be freed after static objects are
  return running;
}

std::string_view name_of(const LinkSetup& link) {
  switch (link.route) {
    case Route::own: return "copy";
    case Route::ring: return "shared buffer";
    case Route::read: return "reading";
    case Route::pull:
    case Route::push: return "window";
    case Route::message: break;
  }
  if (link.staging.sent != link.staging.packed) return "pinned messages";
  return is_on_device(link.sends ? link.src : link.dst) ? "device messages" : "messages";
}

std::string describe_links(const Wiring& wiring) {
  std::string text;
  for (const LinkSetup& link : wiring.links)
    text +=
        fmt::format("{} rank {}: {} bytes by {}\n",
                    link.route == Route::own ? "within"
                    : link.sends             ? "to"
                                             : "from",
                    link.peer, link.pieces.elements() * link.travelling().view.element_bytes, name_of(link));
  return text + fmt::format("extra memory: {} bytes", wiring.extra_bytes);
}

}  // namespace

Exchange::Exchange(std::unique_ptr<Transport> transport, const std::function<Request()>& make_request)
    : wiring_(wire_up(*transport, make_request)),
      transport_(std::move(transport)),
      run_{wiring_.context, transport_.get()} {
  together(*transport_, [&] {
    description_ = describe_links(wiring_);
    for (LinkSetup& setup : std::exchange(wiring_.links, {})) links_.emplace_back(run_, std::move(setup));
    return true;
  });
}

Exchange::~Exchange() {
  attempt([&] { wait(); });
}

void Exchange::start() {
  if (is_running_) refuse("the plan is running already; wait for it first");
  if (has_lost_messages_) refuse("the plan cannot run again after a failure of MPI");
  const std::lock_guard lock(mutex_);
  {
    const std::lock_guard registering(running_plans().mutex);
    running_plans().plans.insert(this);
  }
  is_running_ = true;
  run_.failure = {};
  if (wiring_.source_and_copy)
    run_.fail(attempt([&] {
      copy_array(run_.context, wiring_.source_and_copy->second, wiring_.source_and_copy->first, false);
    }));
  talk([&] {
    // Receives go first, so that MPI need not hold early messages in memory of its own.
    for (const bool leads : {false, true})
      for (Link& link : links_)
        if (link.leads() == leads) link.start();
  });
}

bool Exchange::test() {
  if (!is_running_) return true;
  Progress progress = Progress::some;
  for (const std::lock_guard lock(mutex_); progress == Progress::some;) progress = advance();
  if (progress == Progress::finished) end_run();
  return progress == Progress::finished;
}

void Exchange::wait() {
  while (!test())
    if (!advance_others()) std::this_thread::yield();
}

template <class Action>
void Exchange::talk(const Action& action) noexcept {
  const Failure failure = attempt(action);
  run_.fail(failure);
  has_lost_messages_ = has_lost_messages_ || failure.status != FUTHARK_RT_OK;
}

Exchange::Progress Exchange::advance() noexcept {
  bool has_worked = false;
  if (!has_lost_messages_)
    talk([&] {
      transport_->poll();
      // Peers may be waiting for the links. The rank's own part, which is first, fills the gaps.
      for (Link& link : links_)
        if (link.setup().route != Route::own) has_worked = link.advance() || has_worked;
      if (!has_worked && !links_.empty() && links_.front().setup().route == Route::own)
        has_worked = links_.front().advance();
    });
  if (has_lost_messages_ ||
      std::all_of(links_.begin(), links_.end(), [](const Link& link) { return link.is_finished(); }))
    return Progress::finished;
  return has_worked ? Progress::some : Progress::none;
}

bool Exchange::advance_others() const {
  const std::unique_lock registry(running_plans().mutex, std::try_to_lock);
  if (!registry) return false;
  bool has_worked = false;
  for (Exchange* other : running_plans().plans) {
    if (other == this) continue;
    const std::unique_lock lock(other->mutex_, std::try_to_lock);
    has_worked = (lock && other->advance() == Progress::some) || has_worked;
  }
  return has_worked;
}

void Exchange::end_run() {
  {
    const std::lock_guard lock(running_plans().mutex);
    running_plans().plans.erase(this);
  }
  is_running_ = false;
  if (run_.failure.status != FUTHARK_RT_OK) throw Exception(run_.failure.status, run_.failure.message.data());
  if (wiring_.uses_device) detail::check(run_.context, futhark_rt_sync(run_.context));
}

}  // namespace futhark_rt::mpi
