#include "mpi/exchange.hpp"

#include <set>
#include <thread>
#include <utility>

namespace futhark_rt::mpi {
namespace {

constexpr std::chrono::milliseconds kListeningInterval{1};

// Ranks may wait for their plans in different orders, so a waiting rank has to advance all of its own.
struct RunningPlans {
  std::mutex mutex;
  std::set<Exchange*> plans;
};

RunningPlans& running_plans() {
  static RunningPlans& running = *new RunningPlans;  // a plan may be freed after static objects are
  return running;
}

}  // namespace

Exchange::Exchange(std::unique_ptr<Transport> transport, const std::function<Request()>& make_request)
    : wiring_(std::make_unique<Wiring>(wire_up(*transport, make_request))), transport_(std::move(transport)) {
  together(*transport_, [&] {
    couriers_ = std::make_unique<Couriers>(wiring_->context, *transport_, std::move(wiring_->routes));
    description_ = couriers_->describe() + fmt::format("extra memory: {} bytes", wiring_->extra_bytes);
    return true;
  });
}

Exchange::~Exchange() {
  abandon();
  // MPI cannot take a send back, so what one may yet read is never freed.
  // Its communicator stays too, or the send could turn up in the next one that MPI makes.
  if (!is_stuck() && !couriers_->partings().has_left_sends()) return;
  if (is_stuck()) std::ignore = wiring_.release();
  std::ignore = couriers_.release();
  std::ignore = transport_.release();
}

void Exchange::start(const futhark_rt_view* dst, const futhark_rt_view* src) {
  check_idle();
  Operands& operands = wiring_->operands;
  try {
    operands.choose(dst, src, operands.current().memory_limit - wiring_->extra_bytes);
  } catch (...) {
    sit_out();
    throw;
  }
  begin_run(attempt([&] { operands.prepare(); }));
}

void Exchange::sit_out() {
  check_idle();
  wiring_->operands.choose(nullptr, nullptr, 0);
  begin_run({FUTHARK_RT_INVALID_ARGUMENT});
  abandon();
}

void Exchange::check_idle() const {
  transport_->check_caller();
  if (is_running_) refuse("the plan is running already; wait for it first");
  if (has_lost_messages_) refuse("the plan cannot run again after a failure of MPI");
  if (is_given_up_) refuse("the plan cannot run again after it was given up in the middle of a run");
}

void Exchange::begin_run(const Failure& failure) {
  const std::lock_guard lock(mutex_);
  {
    const std::lock_guard registering(running_plans().mutex);
    running_plans().plans.insert(this);
  }
  is_running_ = true;
  ++couriers_->run().number;
  couriers_->run().failure = failure;
  const Clock::time_point start = Clock::now();
  next_listening_ = start + kListeningInterval;
  talk([&] { couriers_->start(wiring_->operands.current(), trial_.way_for(couriers_->run().number)); });
  busy_ = Clock::now() - start;
}

bool Exchange::test() { return wait(Clock::time_point::min()); }

bool Exchange::wait(Clock::time_point deadline) {
  if (!is_running_) return true;
  transport_->check_caller();
  for (Clock::time_point before = Clock::now();;) {
    Progress progress = Progress::some;
    for (const std::lock_guard lock(mutex_); progress == Progress::some;) progress = advance();
    const Clock::time_point now = Clock::now();
    busy_ += now - std::exchange(before, now);
    if (progress == Progress::finished) break;
    if (now >= deadline) return false;
    if (!advance_others()) std::this_thread::yield();
  }
  end_run();
  return true;
}

bool Exchange::abandon(Clock::duration patience) noexcept {
  attempt([&] {
    Clock::time_point deadline = Clock::now() + patience;
    for (int64_t seen = steps_; !wait(Clock::now() + kListeningInterval);) {
      if (std::exchange(seen, steps_) != steps_) deadline = Clock::now() + patience;
      if (Clock::now() >= deadline) return;
    }
  });
  if (!is_running_) return true;
  give_up();
  return false;
}

template <class Action>
void Exchange::talk(const Action& action) noexcept {
  const Failure failure = attempt(action);
  couriers_->run().fail(failure);
  has_lost_messages_ = has_lost_messages_ || failure.status != FUTHARK_RT_OK;
}

Exchange::Progress Exchange::advance() noexcept {
  bool has_worked = false;
  if (!has_lost_messages_)
    talk([&] {
      has_worked = couriers_->advance();
      if (has_worked || Clock::now() < next_listening_) return;
      couriers_->partings().listen();
      next_listening_ = Clock::now() + kListeningInterval;
    });
  if (has_lost_messages_ || couriers_->are_finished()) return Progress::finished;
  if (has_worked) ++steps_;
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

void Exchange::give_up() noexcept {
  unregister();
  is_given_up_ = true;
  wiring_->gate.close();
  attempt([&] {
    transport_->check_caller();
    couriers_->part_from_all();
  });
  if (wiring_->uses_device)
    attempt([&] { detail::check(wiring_->context, futhark_rt_sync(wiring_->context)); });
}

void Exchange::unregister() {
  const std::lock_guard lock(running_plans().mutex);
  running_plans().plans.erase(this);
  is_running_ = false;
}

void Exchange::end_run() {
  has_lost_messages_ ? give_up() : unregister();
  const Failure& failure = couriers_->run().failure;
  // Also after a failure, so that no queued copy uses the arrays once the caller has them back.
  if (wiring_->uses_device) detail::check(wiring_->context, futhark_rt_sync(wiring_->context));
  if (failure.status != FUTHARK_RT_OK) throw Exception(failure.status, failure.message.data());
  trial_.record(couriers_->run().number, busy_);
}

}  // namespace futhark_rt::mpi
