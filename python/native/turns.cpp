#include "turns.hpp"

#include "interpreter.hpp"

namespace futhark_rt::python {

void Turns::lock() {
  if (abandoned_)
    throw Failure(error_type,
                  "another thread was inside this program when the process forked: load it again");
  std::unique_lock held(mutex_);
  const uint64_t ticket = asked_++;
  passed_.wait(held, [&] { return served_ == ticket; });
}

void Turns::unlock() noexcept {
  std::unique_lock held(mutex_);
  while (!waiting_.empty()) {
    std::list<Chore> chores;
    chores.swap(waiting_);
    held.unlock();
    for (const Chore& chore : chores) chore();
    held.lock();
    done_.splice(done_.end(), chores);
  }
  if (++served_ != asked_) passed_.notify_all();
}

void Turns::soon(Chore chore, bool is_slow) noexcept {
  if (abandoned_) {
    new (std::nothrow) Chore(std::move(chore));  // NOLINT: what it holds cannot be freed either
    return;
  }
  {
    const std::lock_guard held(mutex_);
    if (asked_ != served_) return waiting_.push_back(std::move(chore));
    ++asked_;
  }
  const auto work = [&] {
    chore();
    unlock();
  };
  is_slow ? without_gil(work) : work();
  tidy();
}

void Turns::tidy() noexcept {
  if (abandoned_) return;
  std::list<Chore> chores;  // destroyed outside the lock, since that can leave more chores
  const std::lock_guard held(mutex_);
  chores.swap(done_);
}

void Turns::after_fork() {
  const std::unique_lock held(mutex_, std::try_to_lock);
  abandoned_ = abandoned_ || !held.owns_lock() || asked_ != served_;
}

}  // namespace futhark_rt::python
