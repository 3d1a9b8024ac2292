#include "mpi/window.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <filesystem>
#include <map>
#include <random>
#include <thread>

#include "mpi/agreement.hpp"

namespace futhark_rt::mpi {
namespace {

constexpr size_t kHugePageBytes = 2 << 20;
constexpr int kAdviceCollapse = 25;  // MADV_COLLAPSE, of Linux 6.1, which older C libraries do not name
constexpr uint64_t kGateClosed = uint64_t{1} << 63;  // the other bits count those inside

// An array reaches a plan as an address, and addresses are the process's, not a context's.
struct OwnWindows {
  std::mutex mutex;
  std::map<uintptr_t, std::weak_ptr<Window>, std::greater<>> by_address;
};

OwnWindows& own_windows() {
  static OwnWindows& windows = *new OwnWindows;  // a window may be freed after static objects are
  return windows;
}

std::string file_name(uint64_t token) { return fmt::format("futhark-rt-{:016x}", token); }

size_t reserved_bytes(const WindowId& id) { return static_cast<size_t>(id.bytes) + kHugePageBytes; }

}  // namespace

bool Gate::enter() const {
  if ((std::atomic_ref(*word_)++ & kGateClosed) == 0) return true;
  leave();
  return false;
}

void Gate::leave() const { --std::atomic_ref(*word_); }

void Gate::close() const {
  if (word_ == nullptr) return;
  const std::atomic_ref word(*word_);
  for (word |= kGateClosed; word != kGateClosed;) std::this_thread::yield();
}

std::shared_ptr<Window> Window::create(size_t bytes, size_t used_bytes) {
  const auto fail = [&](const char* cause) {
    throw Exception(FUTHARK_RT_OUT_OF_MEMORY,
                    fmt::format("cannot allocate a shared window of {} bytes: {}", bytes, cause));
  };
  // The kernel grants such a file any size, and kills the process that fills it.
  if (static_cast<int64_t>(bytes / static_cast<size_t>(getpagesize())) > get_phys_pages())
    fail("the machine has less memory");
  auto window = std::make_shared<Window>();
  std::random_device random;
  WindowId& id = window->id_;
  id = {std::max<int64_t>(static_cast<int64_t>(bytes), 1), uint64_t{random()} << 32 | random(), getpid(), -1};
  id.file = window->file_ = memfd_create(file_name(id.token).c_str(), MFD_CLOEXEC);
  if (id.file < 0 || ftruncate(id.file, id.bytes) != 0 || !window->map()) fail(std::strerror(errno));

  // Shared memory gets huge pages only on request, and only where it has a page already.
  const size_t huge_bytes = std::min(bytes, used_bytes) / kHugePageBytes * kHugePageBytes;
  for (size_t at = 0; at < huge_bytes; at += kHugePageBytes) window->data_[at] = {};
  madvise(window->data_, huge_bytes, kAdviceCollapse);

  const std::lock_guard lock(own_windows().mutex);
  own_windows().by_address[reinterpret_cast<uintptr_t>(window->data_)] = window;
  return window;
}

std::shared_ptr<Window> Window::holding(uintptr_t address) {
  std::shared_ptr<Window> window;
  {
    const std::lock_guard lock(own_windows().mutex);
    const auto below = own_windows().by_address.lower_bound(address);
    if (below != own_windows().by_address.end()) window = below->second.lock();
  }
  const bool holds =
      window && address - reinterpret_cast<uintptr_t>(window->data_) < static_cast<size_t>(window->id_.bytes);
  return holds ? window : nullptr;
}

std::shared_ptr<Window> Window::open(const WindowId& id) {
  // In another container the same number is another process, so the name is checked first.
  const std::string path = fmt::format("/proc/{}/fd/{}", id.process, id.file);
  std::error_code unreadable;
  if (std::filesystem::read_symlink(path, unreadable).string().find(file_name(id.token)) == std::string::npos)
    return nullptr;
  auto window = std::make_shared<Window>();
  window->id_ = id;
  window->file_ = ::open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (window->file_ < 0 || !window->map()) return nullptr;
  window->close_to_peers();
  return window;
}

// At an address that suits huge pages.
bool Window::map() {
  void* reserved = mmap(nullptr, reserved_bytes(id_), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (reserved == MAP_FAILED) return false;
  reserved_ = reserved;
  data_ = static_cast<std::byte*>(reserved) + -reinterpret_cast<uintptr_t>(reserved) % kHugePageBytes;
  return mmap(data_, static_cast<size_t>(id_.bytes), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file_,
              0) != MAP_FAILED;
}

void Window::close_to_peers() {
  if (file_ >= 0) close(file_);
  file_ = -1;
}

Window::~Window() {
  close_to_peers();
  if (reserved_ == nullptr) return;
  const std::lock_guard lock(own_windows().mutex);
  own_windows().by_address.erase(reinterpret_cast<uintptr_t>(data_));
  munmap(reserved_, reserved_bytes(id_));
}

}  // namespace futhark_rt::mpi
