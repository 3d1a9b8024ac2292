// An order for variants: all that a process needs in order to compile them and put them in the kernel cache.
#pragma once

#include "backends/gpu/adapt/ledger.hpp"
#include "backends/gpu/rebuild/rebuilder.hpp"
#include "core/tuning/kernel_cache.hpp"

namespace futhark_rt::core::adapt {

struct Order {
  struct Item {
    std::string kernel;
    Guard guard;
    int64_t usual_blocks;

    // An item for shared launches names their kernels, each after a +. Otherwise this is empty.
    std::vector<std::string> members() const;
  };

  lmad::Dialect dialect{};
  std::string compiler_target;
  int64_t units = 0;
  int64_t threads_per_unit = 0;
  bool has_ptx_clock = false;
  bool can_start_early = false;
  std::string cache_dir;
  std::string program_key;
  std::string source;
  std::vector<std::string> options;
  std::vector<Item> items;

  // Only ever read by the same build of the library.
  std::string encode() const;
  static Order decode(std::string_view bytes);

  // OpenCL cannot pass buffers in a list.
  bool can_share_launches() const { return dialect == lmad::Dialect::cuda; }
  // Where the variants of an item go.
  KernelCache place_of(const Item& item) const;
  // It refers to `source`.
  std::unique_ptr<Rebuilder> rebuilder() const;
};

}  // namespace futhark_rt::core::adapt
