// The transport of the C library.
#pragma once

#include <mpi.h>

#include <memory>

#include "mpi/transport.hpp"

namespace futhark_rt::mpi {

// Collective.
std::unique_ptr<Transport> transport_over(MPI_Comm communicator);

}  // namespace futhark_rt::mpi
