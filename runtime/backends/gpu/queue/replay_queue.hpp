// Holds launches back while that is allowed, so that a run of them can be replayed with one call of the
// driver.
#pragma once

#include <exception>
#include <mutex>

#include <unordered_set>

#include "backends/gpu/queue/forwarding_queue.hpp"
#include "backends/gpu/queue/recordings.hpp"
#include "core/log.hpp"

namespace futhark_rt::core {

class ReplayQueue final : public ForwardingQueue {
 public:
  using Clock = int64_t (*)();

  // If `forced`, every launch that may be held is held, and replayed.
  ReplayQueue(Queue& below, Log& log, bool forced, Clock clock);
  ReplayQueue(const ReplayQueue&) = delete;
  ~ReplayQueue() override;

  void launch(Kernel& kernel, const futhark_rt_launch_desc& launch) override;
  void allow(Liberties liberties) override { may_hold_ = liberties.hold_back; }
  void submit() noexcept override;
  void forget_kernels() noexcept override;

 private:
  void before_forwarding() override;
  void note_pause(int64_t now);
  void throw_if_failed();
  void flush();

  Log& log_;
  const bool forced_;
  const Clock clock_;
  bool may_hold_ = false;

  std::mutex mutex_;  // for submit(); nothing else of ours is locked under it
  Batch held_;
  size_t run_length_ = 0;  // launches that were flushed since the last submit()
  Recordings recordings_;
  std::exception_ptr failure_;
  int64_t replayed_ = 0;

  // A held launch cannot overlap with what the host does next. So each kernel has an account of the time that
  // holding it would have saved and lost, and it is held only while that is positive.
  std::unordered_map<const Kernel*, int64_t> gains_;
  int64_t* last_gain_ = nullptr;
  int64_t last_launch_ = 0;

  // The kernels whose last run was too short to replay. Holding such a run would only start it late.
  std::unordered_set<const Kernel*> short_runs_;
  const Kernel* first_of_run_ = nullptr;
  bool expects_short_run_ = false;
};

}  // namespace futhark_rt::core
