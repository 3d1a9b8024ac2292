// All that moves a rank's traffic during a run. It owns every byte that an unrequested send reads, and
// nothing of a context's, so it can be left to MPI if such a send never ends.
#pragma once

#include <deque>

#include "mpi/partings.hpp"
#include "mpi/wiring.hpp"

namespace futhark_rt::mpi {

class Couriers {
 public:
  Couriers(futhark_rt_context* context, Transport& transport, Routes routes);
  Couriers(const Couriers&) = delete;

  RunState& run() { return run_; }
  Partings& partings() { return partings_; }
  // A line for each direction to each peer.
  std::string describe() const;

  void start(const Request& arrays, Way way);
  // Does a step that needs no waiting, and says whether there was one.
  bool advance();
  bool are_finished() const;
  // Returns when MPI has done with the arrays and with the context's buffers.
  void part_from_all();

 private:
  bool copy_own_piece();

  RunState run_;
  Partings partings_{run_};
  std::shared_ptr<void> outgoing_memory_;
  std::optional<Traffic> own_;
  Pieces::Cursor own_cursor_;
  std::deque<Link> links_;
  Messenger incoming_;
  Messenger outgoing_;
  std::vector<Traffic*> with_peers_;
};

}  // namespace futhark_rt::mpi
