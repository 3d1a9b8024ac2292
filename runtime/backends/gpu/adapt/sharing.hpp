// Loads the kernel of shared launches, and knows which of the program's kernels have won a place in it. Not
// thread-safe.
#pragma once

#include "backends/gpu/adapt/learning.hpp"

namespace futhark_rt::core::adapt {

class Sharing {
 public:
  // Holds a member's trial. Its result is empty if that must wait.
  using TryOut = FunctionRef<std::optional<bool>(const Member&, Module& tools, bool is_inherited)>;

  Sharing(Learning& learning, GpuDevice& device, Log& log)
      : learning_(learning), device_(device), log_(log) {}

  // Takes this code in the place of what would be learned.
  void force(const SharedCode& code) { load(learning_.sharing(), code); }
  // Null unless the launch may be a step of a shared one. Throws what the trial does.
  const Member* member_for(const Occasion& occasion, TryOut try_out);

 private:
  struct Loaded {
    Order::Item item;
    std::vector<std::string> members;
    std::unique_ptr<Module> module;
    std::unique_ptr<Kernel> kernel;
  };

  void load(const Order::Item& item, const SharedCode& code);
  void settle(const Occasion& occasion, TryOut try_out);

  Learning& learning_;
  GpuDevice& device_;
  Log& log_;
  std::list<Loaded> loaded_;   // the last is in use, and launches of the others may still be queued
  size_t fetched_length_ = 0;  // of the last item's name, which only grows
  int64_t next_look_ = 0;
};

}  // namespace futhark_rt::core::adapt
