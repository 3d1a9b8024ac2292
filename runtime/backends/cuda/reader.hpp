// Reads scalars with a tiny kernel that stores into host memory, where the host polls for them. That
// saves the hand-over to a copy engine and the driver's own wait, which are most of the cost of a loop that
// reads a result at every step. The kernel is appended to the program's source, so it costs no compile.
#pragma once

#include "backends/cuda/device.hpp"

namespace futhark_rt::core::cuda {

class ScalarReader {
 public:
  static const char* const kSource;

  explicit ScalarReader(const Device& device) : device_(device) {}
  ScalarReader(const ScalarReader&) = delete;
  ~ScalarReader();

  // A module without the kernel, such as a loaded binary, leaves the reader unavailable.
  void attach(CUmodule module);
  void detach(CUmodule module) noexcept;

  // Returns false if the read must be done another way.
  bool enqueue(std::byte* dst, CUdeviceptr src, int64_t bytes);
  void note_other_work() { last_in_stream_ = false; }
  // Waits a little for the last read. If true, the stream has nothing else to finish.
  bool poll() const;
  // Hands over the values, once they have arrived.
  void deliver() noexcept;

 private:
  static constexpr size_t kSlots = 64;
  // Each word carries a mark of arrival above 4 bytes of the value, so no fence is needed between them.
  using Slot = std::array<uint64_t, 2>;

  bool arrived(size_t index) const;

  const Device& device_;
  std::atomic<CUmodule> module_ = nullptr;
  std::atomic<CUfunction> kernel_ = nullptr;
  Slot* slots_ = nullptr;
  std::array<std::span<std::byte>, kSlots> waiting_;
  size_t count_ = 0;
  bool last_in_stream_ = false;
};

}  // namespace futhark_rt::core::cuda
