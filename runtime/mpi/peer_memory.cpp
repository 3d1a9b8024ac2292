#include "mpi/peer_memory.hpp"

#include <unistd.h>

#include <cstring>
#include <random>

#include "mpi/agreement.hpp"

namespace futhark_rt::mpi {
namespace {

// Returns 0, or the system's error.
int read_runs(int process, const iovec& local, std::span<const iovec> runs) {
  const ssize_t bytes = process_vm_readv(process, &local, 1, runs.data(), runs.size(), 0);
  if (bytes < 0) return errno;
  return static_cast<size_t>(bytes) == local.iov_len ? 0 : EFAULT;
}

}  // namespace

ProcessId this_process() {
  static const uint64_t token = [] {
    std::random_device random;
    return uint64_t{random()} << 32 | random();
  }();
  return {getpid(), token, reinterpret_cast<uintptr_t>(&token)};
}

bool can_read(const ProcessId& owner, uintptr_t address) {
  const auto reads = [&](void* into, uintptr_t from, size_t bytes) {
    return read_runs(owner.process, {into, bytes}, std::array{iovec{reinterpret_cast<void*>(from), bytes}}) ==
           0;
  };
  uint64_t token = 0;
  std::byte first{};
  return reads(&token, owner.token_address, sizeof token) && token == owner.token &&
         reads(&first, address, sizeof first);
}

void RunReader::add(uintptr_t address, size_t bytes) {
  if (count_ == runs_.size()) finish();
  runs_[count_++] = {reinterpret_cast<void*>(address), bytes};
  bytes_ += bytes;
}

void RunReader::finish() {
  if (const int error = read_runs(process_, {into_, bytes_}, std::span(runs_).first(count_)); error != 0)
    throw Exception(FUTHARK_RT_FAILED,
                    fmt::format("cannot read the src of process {}: {}", process_, std::strerror(error)));
  into_ += bytes_;
  count_ = bytes_ = 0;
}

}  // namespace futhark_rt::mpi
