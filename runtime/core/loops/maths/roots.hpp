// The powers 2^(i/128), to about 100 bits. The compiler works them out, in pairs of doubles.
#pragma once

#include <array>

namespace futhark_rt::core::maths {

class RootsOfTwo {
 public:
  static constexpr int kCount = 128;

  constexpr RootsOfTwo() {
    Pair step{2, 0};
    for (int count = 1; count < kCount; count *= 2) step = root(step);
    Pair power{1, 0};
    for (size_t i = 0; i < kCount; ++i, power = product(power, step)) {
      entries[2 * i] = power.high;
      entries[2 * i + 1] = power.low / power.high;
    }
  }

  // For each power, the nearest double, and the rest as a fraction of that.
  alignas(16) std::array<double, size_t{2} * kCount> entries{};

 private:
  struct Pair {
    double high;
    double low;
  };

  static constexpr Pair sum(double large, double small) {
    return {large + small, large - (large + small) + small};
  }

  // Halves of 26 bits have exact products.
  static constexpr Pair halves(double x) {
    const double scaled = x * (0x1p27 + 1);
    const double high = scaled - (scaled - x);
    return {high, x - high};
  }

  static constexpr Pair product(Pair a, Pair b) {
    const Pair x = halves(a.high);
    const Pair y = halves(b.high);
    const double high = a.high * b.high;
    const double dropped = x.high * y.high - high + x.high * y.low + x.low * y.high + x.low * y.low;
    return sum(high, dropped + a.high * b.low + a.low * b.high);
  }

  // By Newton's method, for numbers from 1 to 2.
  static constexpr Pair root(Pair x) {
    double guess = 1;
    for (int i = 0; i < 8; ++i) guess = (guess + x.high / guess) / 2;
    const Pair square = product({guess, 0}, {guess, 0});
    return sum(guess, (x.high - square.high - square.low + x.low) / (2 * guess));
  }
};

}  // namespace futhark_rt::core::maths
