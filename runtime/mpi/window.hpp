// A window is host memory that the other ranks of the machine can map.
//
// It is an unnamed file, which a peer opens through /proc. With MPI_Win_allocate_shared, making and freeing
// one would be collective, a failure on one rank could hang the rest, and a container's small /dev/shm would
// bound its size.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace futhark_rt::mpi {

// What a peer needs to find a window. All zero for none.
struct WindowId {
  int64_t bytes;
  uint64_t token;
  int process;
  int file;
};

// Lets a rank take its arrays back from the peers that copy from or into them, without their help. It lies in
// a window.
class Gate {
 public:
  explicit Gate(void* word = nullptr) : word_(static_cast<uint64_t*>(word)) {}

  // For a peer. False once the gate is closed.
  bool enter() const;
  void leave() const;
  // For the owner. Returns when those inside have left.
  void close() const;

 private:
  uint64_t* word_;
};

class Window {
 public:
  // Filled with zeros. Beyond `used_bytes` it takes no memory until it is written.
  static std::shared_ptr<Window> create(size_t bytes, size_t used_bytes = SIZE_MAX);
  // Of this process's windows, the one that holds the address; or null.
  static std::shared_ptr<Window> holding(uintptr_t address);
  // Null if the system does not let this process map it.
  static std::shared_ptr<Window> open(const WindowId& id);

  Window() = default;
  Window(const Window&) = delete;
  ~Window();

  std::byte* data() const { return data_; }
  const WindowId& id() const { return id_; }
  // Gives up the file descriptor. Those who have the window keep it, and nobody else can open it.
  void close_to_peers();

 private:
  bool map();

  WindowId id_{};
  int file_ = -1;
  void* reserved_ = nullptr;
  std::byte* data_ = nullptr;
};

}  // namespace futhark_rt::mpi
