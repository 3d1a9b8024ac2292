// How a rank gives up a run that its peers may never finish, and how they learn of it.
//
// It cancels its receives from a peer, and when they have ended it sends a farewell: "I take nothing more
// from you". A peer that hears one in that run or a later one does the same in return. Either may then forget
// its sends to the other. Until then a rank waits only for sends of borrowed memory. Their receives are
// posted, so they end as soon as the peer makes any call of MPI.
#pragma once

#include <map>

#include "mpi/run_state.hpp"

namespace futhark_rt::mpi {

class Partings {
 public:
  explicit Partings(RunState& run) : run_(run) {}

  void part_from(int peer);
  // Looks for farewells. It costs a call of MPI, so it is for when nothing else moves.
  void listen();
  // After each poll.
  void advance();
  // Whether MPI has done with the arrays and the buffers, as far as lost peers go.
  bool are_settled() const;
  // Leaves these sends to MPI.
  void forget_sends_to(int peer);
  // If so, MPI may read the plan's own memory at any later time.
  bool has_left_sends() const { return has_left_sends_; }

 private:
  struct Parting {
    int64_t own_run = 0;
    int64_t peer_run = 0;
    Message telling;
    Message hearing;
    bool has_told = false;
    bool has_found_farewell = false;
  };

  bool has_in_flight(int peer, Message::Kind kind) const;

  RunState& run_;
  std::map<int, Parting> partings_;
  bool has_left_sends_ = false;
};

}  // namespace futhark_rt::mpi
