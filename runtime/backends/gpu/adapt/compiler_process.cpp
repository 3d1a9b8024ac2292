#include "backends/gpu/adapt/compiler_process.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <system_error>

#include "os/process.hpp"

namespace futhark_rt::core::adapt {
namespace {

[[noreturn]] void fail_to_start(int code) {
  throw Error(FUTHARK_RT_FAILED, "the background compiler did not start: {}",
              std::generic_category().message(code));
}

class MemoryFile {
 public:
  explicit MemoryFile(std::string_view contents) : MemoryFile() {
    if (descriptor_ < 0) fail_to_start(errno);
    const ssize_t written = pwrite(descriptor_, contents.data(), contents.size(), 0);
    if (written != static_cast<ssize_t>(contents.size())) fail_to_start(written < 0 ? errno : ENOSPC);
  }
  MemoryFile(const MemoryFile&) = delete;
  ~MemoryFile() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  int descriptor() const { return descriptor_; }

 private:
  MemoryFile() : descriptor_(memfd_create("futhark-rt-compiler", MFD_CLOEXEC)) {}

  int descriptor_;
};

// The programs of one cache each have a byte of its folder to lock.
struct flock claim_on(const Order& order, short type) {
  struct flock claim {};
  claim.l_type = type;
  claim.l_start = static_cast<off_t>(std::stoul(order.program_key.substr(0, 7), nullptr, 16));
  claim.l_len = 1;
  return claim;
}

}  // namespace

void claim_program(int folder, const Order& order) {
  struct flock claim = claim_on(order, F_RDLCK);
  fcntl(folder, F_OFD_SETLK, &claim);
}

bool is_being_compiled(const Order& order) {
  struct flock claim = claim_on(order, F_WRLCK);
  const int folder = open(order.cache_dir.c_str(), O_RDONLY | O_CLOEXEC);
  const bool is_claimed = fcntl(folder, F_OFD_GETLK, &claim) == 0 && claim.l_type != F_UNLCK;
  if (folder >= 0) close(folder);
  return is_claimed;
}

void compile_in_background(const Order& order) try {
  const MemoryFile input(order.encode());
  const MemoryFile executable(compiler_executable());
  os::wait_for(os::start({.words = {"futhark-rt-compiler"},
                          .executable = fmt::format("/proc/self/fd/{}", executable.descriptor()),
                          .input = input.descriptor()}));
} catch (const std::system_error& error) {
  fail_to_start(error.code().value());
}

}  // namespace futhark_rt::core::adapt
