// Knows when nobody but the runtime can look into the queue, which is when launches may be held back.
#pragma once

#include <atomic>
#include <thread>

#include "backends/gpu/queue/queue.hpp"

namespace futhark_rt::core {

// Not thread-safe, but for the three calls about spans.
class Privacy {
 public:
  // `lent` says that the queue is the caller's own.
  Privacy(bool lent, bool may_replay, bool adapts = true)
      : lent_(lent), may_replay_(may_replay && adapts), adapts_(adapts) {}

  void begin_span() noexcept { ++open_spans_; }
  // After begin_span(), if that is a call into a program.
  void note_entry() noexcept { program_thread_ = std::this_thread::get_id(); }
  void end_span() noexcept {
    program_thread_ = std::thread::id();
    --open_spans_;
  }

  void note_shared() { shared_ = true; }
  // A Futhark program touches the device only through us, until its entry point returns.
  void note_launch(bool by_program);

  // Whether the calling thread is a program's, which will end its span before anyone else looks.
  bool is_within_program() const { return !lent_ && program_thread_ == std::this_thread::get_id(); }
  // For the next piece of work from the calling thread.
  Queue::Liberties liberties();

 private:
  const bool lent_;
  const bool may_replay_;
  const bool adapts_;
  bool shared_ = false;
  bool is_sole_user_ = false;
  std::atomic<int> open_spans_ = 0;
  std::atomic<std::thread::id> program_thread_;
};

}  // namespace futhark_rt::core
