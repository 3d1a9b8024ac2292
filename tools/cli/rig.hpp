// Buffers on which cases are timed and checked.
#pragma once

#include <functional>

#include "cli/cases.hpp"

namespace futhark_rt::tools {

class Rig {
 public:
  Rig(const Context& context, const std::vector<Case>& cases);

  CopyPlan plan(const Case& copy) const;
  // One copy of as many bytes: memcpy over the context's threads, or on a GPU the driver's own.
  std::function<void()> flat_copy(const Case& copy) const;
  // Seconds per call, from one batch that is long enough to hide the clock.
  double time(const Case& copy, const std::function<void()>& action) const;
  bool is_right(const Case& copy, const CopyPlan& plan);

 private:
  Context context_;
  Context checker_;
  bool on_gpu_;
  // Ordinary memory, as programs have it, rather than the pool's huge pages.
  std::vector<std::byte> src_image_;
  std::vector<std::byte> dst_image_;
  Buffer src_;
  Buffer dst_;
};

double median(std::vector<double> values);

}  // namespace futhark_rt::tools
