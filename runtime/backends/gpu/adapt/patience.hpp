// Spares a kernel that has long gained nothing from the adapter most of the time that asking it takes.
#pragma once

#include <cstdint>
#include <utility>

namespace futhark_rt::core::adapt {

class Patience {
 public:
  static constexpr uint64_t kLaunches = 64;
  // From then on, two launches in a row are looked at in each period, which is enough to start a chain of
  // steps.
  static constexpr uint64_t kPeriod = 32;

  bool is_worth_asking(int64_t blocks) {
    if (std::exchange(blocks_, blocks) != blocks) note_gain();
    return ++fruitless_ <= kLaunches || fruitless_ % kPeriod < 2;
  }
  void note_gain() { fruitless_ = 0; }

 private:
  uint64_t fruitless_ = 0;
  int64_t blocks_ = 0;
};

}  // namespace futhark_rt::core::adapt
