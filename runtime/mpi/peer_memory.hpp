// Reads the ordinary memory of another rank of the machine, through the kernel.
#pragma once

#include <sys/uio.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace futhark_rt::mpi {

// In another container the same number is another process, so a reader first looks for the token.
struct ProcessId {
  int process;
  uint64_t token;
  uintptr_t token_address;
};

ProcessId this_process();

// False if the system does not let this process read the other's memory at that address.
bool can_read(const ProcessId& owner, uintptr_t address);

// Puts runs of another process's memory side by side, many with each call of the kernel.
class RunReader {
 public:
  RunReader(const ProcessId& owner, std::byte* into) : process_(owner.process), into_(into) {}

  void add(uintptr_t address, size_t bytes);
  void finish();

 private:
  int process_;
  std::byte* into_;
  std::array<iovec, 64> runs_{};
  size_t count_ = 0;
  size_t bytes_ = 0;
};

}  // namespace futhark_rt::mpi
