// The thread's floating-point controls and exception flags. <cfenv> takes ten times as long to read them.
#pragma once

#include <cstdint>

namespace futhark_rt::core {

class FloatState {
 public:
#if defined(__x86_64__)
  // Round to nearest, trap nothing, and keep subnormals.
  bool is_default() const { return (state_ & ~kFlags) == 0x1f80; }
  // Takes back the exceptions since, but for "inexact".
  void restore_flags() const {
    if (((__builtin_ia32_stmxcsr() ^ state_) & kFlags & ~kInexact) != 0)
      __builtin_ia32_ldmxcsr(state_ | kInexact);
  }

 private:
  static constexpr uint32_t kFlags = 0x3f;
  static constexpr uint32_t kInexact = 0x20;
  uint32_t state_ = __builtin_ia32_stmxcsr();
#elif defined(__aarch64__)
  FloatState() { __asm__ volatile("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(controls_), "=r"(flags_)); }
  bool is_default() const { return controls_ == 0; }
  void restore_flags() const { __asm__ volatile("msr fpsr, %0" : : "r"(flags_ | kInexact)); }

 private:
  static constexpr uint64_t kInexact = 0x10;
  uint64_t controls_ = 0;
  uint64_t flags_ = 0;
#else
  bool is_default() const { return false; }
  void restore_flags() const {}
#endif
};

}  // namespace futhark_rt::core
