// The transport of futhark_rt.mpi, which talks through mpi4py.
#pragma once

#include <memory>

#include "interpreter.hpp"
#include "mpi/transport.hpp"

namespace futhark_rt::python {

// Over a _Channel of mpi.py. Its functions are called without the GIL.
std::unique_ptr<mpi::Transport> transport_over(nb::handle channel);

}  // namespace futhark_rt::python
