#include "mpi/peer_memory.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <cstring>
#include <random>

#include "mpi/agreement.hpp"

namespace futhark_rt::mpi {
namespace {

// Returns 0, or the system's error.
int read_runs(int process, void* into, std::span<const iovec> runs) {
  const iovec local{into, runs.size() * runs.front().iov_len};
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

PeerArray::PeerArray(ProcessId owner, uintptr_t first_element, int64_t element_bytes, Indices strides)
    : owner_(owner),
      first_element_(first_element),
      element_bytes_(element_bytes),
      strides_(strides.begin(), strides.end()),
      innermost_first_(innermost_first(strides)) {}

PeerArray::Run PeerArray::run_of(Indices shape) const {
  int64_t elements = 1;
  size_t dimensions = 0;
  for (const size_t dim : innermost_first_) {
    if (shape[dim] > 1 && strides_[dim] != elements) break;
    elements *= shape[dim];
    ++dimensions;
  }
  return {elements * element_bytes_, dimensions};
}

bool PeerArray::is_readable() const {
  const auto reads = [&](void* into, uintptr_t address, size_t bytes) {
    return read_runs(owner_.process, into, std::array{iovec{reinterpret_cast<void*>(address), bytes}}) == 0;
  };
  uint64_t token = 0;
  std::byte first{};
  return reads(&token, owner_.token_address, sizeof token) && token == owner_.token &&
         reads(&first, first_element_, sizeof first);
}

void PeerArray::read(std::byte* into, const Point& start, const Point& shape) const {
  const Run run = run_of(shape);
  const auto outer = std::span(innermost_first_).subspan(run.dimensions);
  int64_t runs = 1;
  for (const size_t dim : outer) runs *= shape[dim];
  int64_t corner = 0;
  for (size_t dim = 0; dim < strides_.size(); ++dim) corner += start[dim] * strides_[dim];

  std::array<iovec, 64> batch;
  for (int64_t done = 0; done < runs; done += std::ssize(batch)) {
    const auto part = std::span(batch).first(static_cast<size_t>(std::min(std::ssize(batch), runs - done)));
    for (int64_t index = done; iovec & place : part) {
      int64_t rest = index++;
      int64_t offset = corner;
      for (const size_t dim : outer) {
        offset += rest % shape[dim] * strides_[dim];
        rest /= shape[dim];
      }
      place = {reinterpret_cast<void*>(first_element_ + static_cast<uintptr_t>(offset * element_bytes_)),
               static_cast<size_t>(run.bytes)};
    }
    if (const int error = read_runs(owner_.process, into + done * run.bytes, part); error != 0)
      throw Exception(FUTHARK_RT_FAILED, fmt::format("cannot read the src of process {}: {}", owner_.process,
                                                     std::strerror(error)));
  }
}

}  // namespace futhark_rt::mpi
