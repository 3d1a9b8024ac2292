// What all the parts of a plan have in common while it runs.
//
// A rank whose copy fails goes on with the run's messages, and marks them as failed, so that its peers fail
// and do not hang.
#pragma once

#include <atomic>
#include <set>

#include "mpi/agreement.hpp"

namespace futhark_rt::mpi {

struct RunState {
  futhark_rt_context* context;
  Transport* transport;
  int64_t number = 0;          // of runs begun
  Failure failure{};           // the first of this run
  std::set<int> lost_peers{};  // nothing passes to or from them any more

  bool has_failed() const { return failure.status != FUTHARK_RT_OK; }
  void fail(const Failure& another) {
    if (!has_failed()) failure = another;
  }
  void note_failed(int peer) { blame(peer, FUTHARK_RT_FAILED, "it failed during this run"); }
  void note_lost(int peer) { blame(peer, FUTHARK_RT_FAILED, "it gave the plan up in the middle of a run"); }

  // The fences order the work with the messages on either side of it, as MPI_Win_sync would.
  template <class Work>
  bool unless_failed(const Work& work) {
    if (has_failed()) return false;
    std::atomic_thread_fence(std::memory_order_acquire);
    const Failure outcome = attempt(work);
    std::atomic_thread_fence(std::memory_order_release);
    if (outcome.status != FUTHARK_RT_OK) blame(transport->rank(), outcome.status, outcome.message.data());
    return !has_failed();
  }

  void post(Message& message, const Message& like) const { transport->post(message = like); }

 private:
  void blame(int rank, futhark_rt_status status, const char* cause) {
    if (has_failed()) return;
    failure.status = status;
    fmt::format_to_n(failure.message.data(), failure.message.size() - 1, "rank {}: {}", rank, cause);
  }
};

}  // namespace futhark_rt::mpi
