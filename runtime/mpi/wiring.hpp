// Collective planning: from each rank's request to its traffic, and the memory that this uses.
#pragma once

#include <functional>

#include "mpi/link.hpp"
#include "mpi/messenger.hpp"
#include "mpi/operands.hpp"

namespace futhark_rt::mpi {

// What the traffic of a plan goes by.
struct Routes {
  std::optional<Traffic> own;
  std::vector<LinkSetup> links;
  MessengerSetup outgoing;
  MessengerSetup incoming;
  // Packed pieces on their way out of the host. It is not the context's, since MPI may have to keep it.
  std::shared_ptr<void> outgoing_memory;
};

struct Wiring {
  futhark_rt_context* context = nullptr;
  Operands operands;
  Routes routes;
  Gate gate;
  bool uses_device = false;
  int64_t extra_bytes = 0;  // the most in any one memory space

  std::vector<std::shared_ptr<Window>> windows;
  std::vector<std::shared_ptr<futhark_rt_buffer>> buffers;
};

// `make_request` runs inside the first collective step, so its errors reach every rank too.
Wiring wire_up(Transport& transport, const std::function<Request()>& make_request);

}  // namespace futhark_rt::mpi
