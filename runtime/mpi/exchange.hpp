// A planned redistribution, and its runs. The C library and the Python package are thin layers over this.
#pragma once

#include <chrono>
#include <mutex>

#include "mpi/couriers.hpp"

namespace futhark_rt::mpi {

// <futhark_rt/mpi.h> has the rules.
class Exchange {
 public:
  using Clock = std::chrono::steady_clock;
  // How long an abandoned run may stand still. Peers that are only a little late are spared an error, and the
  // message of a rank that has failed is not held up for long.
  static constexpr std::chrono::seconds kPatience{3};

  Exchange(std::unique_ptr<Transport> transport, const std::function<Request()>& make_request);
  Exchange(const Exchange&) = delete;
  // Abandons a run that has not ended.
  ~Exchange();

  // Null stands for the planned array.
  void start(const futhark_rt_view* dst = nullptr, const futhark_rt_view* src = nullptr);
  // Takes the place of start() and wait() on a rank whose arrays are unfit, so that its peers do not hang.
  void sit_out();
  bool test();
  // False if the run is still waiting for a peer at the deadline.
  bool wait(Clock::time_point deadline = Clock::time_point::max());
  // Finishes the run if the peers take part, and otherwise gives the plan up. Says whether it finished.
  bool abandon(Clock::duration patience = kPatience) noexcept;
  // After abandon(): whether MPI may still use the arrays, because it could not be called or has failed.
  bool is_stuck() const { return !transport_->in_flight().empty(); }
  const std::string& describe() const { return description_; }

 private:
  enum class Progress { none, some, finished };

  void check_idle() const;
  void begin_run(const Failure& failure);
  template <class Action>
  void talk(const Action& action) noexcept;
  Progress advance() noexcept;
  bool advance_others() const;
  void give_up() noexcept;
  void unregister();
  void end_run();

  std::unique_ptr<Wiring> wiring_;
  std::unique_ptr<Transport> transport_;
  std::unique_ptr<Couriers> couriers_;
  std::string description_;

  std::mutex mutex_;  // a plan that waits advances the others
  bool is_running_ = false;
  bool has_lost_messages_ = false;
  bool is_given_up_ = false;
  std::atomic<int64_t> steps_ = 0;  // of work, ever
  Clock::time_point next_listening_;
  WayTrial trial_;
  Clock::duration busy_{};  // in this run, without the caller's time between its calls
};

}  // namespace futhark_rt::mpi
