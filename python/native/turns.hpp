// The lock of a program. Threads have it in the order in which they asked, and one that only has something to
// free leaves that to the holder.
#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>

namespace futhark_rt::python {

class Turns {
 public:
  // It runs during a turn, perhaps without the GIL, and is destroyed with the GIL. It must not throw.
  using Chore = std::function<void()>;

  // These two make it a BasicLockable. Never wait in lock() with the GIL.
  void lock();
  void unlock() noexcept;

  // With the GIL. Does the chore now, or has whoever is at work do it.
  void soon(Chore chore, bool is_slow) noexcept;
  // With the GIL, after a turn. Destroys the chores that have been done.
  void tidy() noexcept;

  // In a forked child. If another thread had the turn, nobody gets one again.
  void after_fork();
  bool is_abandoned() const { return abandoned_; }

 private:
  std::mutex mutex_;
  std::condition_variable passed_;
  uint64_t asked_ = 0;
  uint64_t served_ = 0;
  std::list<Chore> waiting_;
  std::list<Chore> done_;
  bool abandoned_ = false;
};

// Tidies at the end of a scope, where the GIL must be held.
struct Tidying {
  ~Tidying() { turns.tidy(); }
  Turns& turns;
};

}  // namespace futhark_rt::python
