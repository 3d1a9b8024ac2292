// A variant computes in lanes that the plain loop would skip, such as the quotient that a test guards
// against. So it runs only where that cannot trap, and the exception flags that it may have raised are taken
// back.
#pragma once

#include <atomic>
#include <cstdint>

namespace futhark_rt::core {

// The thread's controls and flags. <cfenv> takes ten times as long to read them.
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

// Workers inherit their controls from the thread that made the context, or from a caller after a fork. So
// once any of those has had unusual ones, the context stays with plain loops.
class FloatWatch {
 public:
  // Around a call into the program, on the caller's thread.
  void enter() {
    at_entry_ = FloatState();
    is_usual_ = is_usual_ && at_entry_.is_default();
  }
  void leave() {
    if (has_computed_aside_.load(std::memory_order_relaxed)) at_entry_.restore_flags();
    has_computed_aside_.store(false, std::memory_order_relaxed);
  }

  bool allows_computing_aside() {
    if (is_usual_ && !has_computed_aside_.load(std::memory_order_relaxed))
      has_computed_aside_.store(true, std::memory_order_relaxed);
    return is_usual_;
  }

 private:
  FloatState at_entry_;
  bool is_usual_ = at_entry_.is_default();
  std::atomic<bool> has_computed_aside_ = false;
};

}  // namespace futhark_rt::core
