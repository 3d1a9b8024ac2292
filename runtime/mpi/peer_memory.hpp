// Reads the ordinary memory of another rank of the machine, through the kernel.
#pragma once

#include "mpi/boxes.hpp"

namespace futhark_rt::mpi {

// In another container the same number is another process, so a reader first looks for the token.
struct ProcessId {
  int process;
  uint64_t token;
  uintptr_t token_address;
};

ProcessId this_process();

// An array of another process.
class PeerArray {
 public:
  PeerArray(ProcessId owner, uintptr_t first_element, int64_t element_bytes, Indices strides);

  // How many bytes of a tile of this shape lie in one run.
  int64_t run_bytes(Indices shape) const { return run_of(shape).bytes; }
  // False if the system does not let this process read it.
  bool is_readable() const;
  // Leaves the tile's elements side by side, with their dimensions in the order of the array's own.
  void read(std::byte* into, const Point& start, const Point& shape) const;

 private:
  struct Run {
    int64_t bytes;
    size_t dimensions;  // of the innermost ones
  };

  Run run_of(Indices shape) const;

  ProcessId owner_;
  uintptr_t first_element_;
  int64_t element_bytes_;
  std::vector<int64_t> strides_;
  std::vector<size_t> innermost_first_;
};

}  // namespace futhark_rt::mpi
