#include <atomic>
#include <bit>
#include <cmath>
#include <random>
#include <thread>

#include "core/loops/maths.hpp"
#include "support/support.hpp"

namespace maths_test {
using namespace futhark_rt::core::maths;

constexpr size_t kBatch = 4096;
using Batch = std::array<float, 2 * kBatch>;

// How many results of any kernel, and of the function that variants call, lack the library's bits.
int64_t differences(Function function, const Batch& given, bool tries_every_kernel) {
  Batch expected = given;
  for (size_t i = 0; i < kBatch; ++i) scalar(function, &expected[i], kBatch);
  int64_t count = 0;
  const auto compare = [&](const auto& run) {
    Batch values = given;
    run(values.data(), static_cast<int>(kBatch));
    for (size_t i = 0; i < values.size(); ++i)
      count += std::bit_cast<uint32_t>(values[i]) != std::bit_cast<uint32_t>(expected[i]) ? 1 : 0;
  };
  if (!tries_every_kernel) compare([&](float* values, int n) { apply(function, values, n); });
  for (const Kernels* kernels : supported_kernels())
    if (tries_every_kernel) compare(kernels->of[function]);
  return count;
}

Batch random_batch(std::mt19937& random, int kind) {
  constexpr std::array kSpecial{0.0F, -0.0F,  1.0F,  -1.0F,   INFINITY, -INFINITY,
                                NAN,  1e-42F, 88.5F, -103.9F, 1e30F};
  Batch batch{};
  for (float& x : batch)
    x = kind == 0   ? std::bit_cast<float>(static_cast<uint32_t>(random()))
        : kind == 1 ? kSpecial[random() % kSpecial.size()]
                    : std::uniform_real_distribution<float>(-1, static_cast<float>(1 << kind))(random);
  return batch;
}

TEST_CASE("maths functions in lanes give the C library's bits", "[core]") {
  const auto function = GENERATE(kExp, kLog, kSin, kCos, kSinCos, kPow);
  std::mt19937 random(1);
  for (int round = 0; round < 40; ++round)
    CHECK(differences(function, random_batch(random, round % 8), false) == 0);
}

TEST_CASE("every kernel gives glibc's bits for every float, and for 2^32 powers", "[.][large][maths]") {
  const auto function = GENERATE(kExp, kLog, kSin, kCos, kSinCos, kPow);
  std::atomic<uint64_t> next = 0;
  std::atomic<int64_t> wrong = 0;
  const auto work = [&] {
    for (uint64_t first = 0; (first = next.fetch_add(kBatch)) >> 32 == 0;) {
      Batch batch{};
      for (size_t i = 0; i < kBatch; ++i) {
        batch[i] = std::bit_cast<float>(static_cast<uint32_t>(first + i));
        // An exponent for which most results are finite.
        const auto fraction = static_cast<float>(static_cast<int32_t>((first + i) * 2654435761U)) * 0x1p-31F;
        if (function == kPow)
          batch[kBatch + i] = fraction * 130 / (std::abs(static_cast<float>(std::ilogb(batch[i]))) + 1);
      }
      wrong += differences(function, batch, true);
    }
  };
  std::vector<std::jthread> threads;
  for (unsigned i = 0; i < std::thread::hardware_concurrency(); ++i) threads.emplace_back(work);
  threads.clear();
  CHECK(wrong == 0);
}

}  // namespace maths_test
