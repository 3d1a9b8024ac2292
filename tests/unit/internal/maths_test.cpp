#include "core/loops/maths/maths.hpp"

#include <atomic>
#include <bit>
#include <cmath>
#include <numbers>
#include <random>
#include <thread>

#include "core/loops/maths/roots.hpp"
#include "support/support.hpp"

namespace maths_test {
using namespace futhark_rt::core::maths;

constexpr size_t kBatch = 4096;
template <typename T>
using Batch = std::array<T, 2 * kBatch>;
template <typename T>
using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

// How many results lack the library's bits: those of every kernel, or of the function that variants call.
template <typename T>
int64_t differences(Function function, const Batch<T>& given, bool tries_every_kernel) {
  Batch<T> expected = given;
  for (size_t i = 0; i < kBatch; ++i) scalar(function, &expected[i], kBatch);
  int64_t count = 0;
  const auto compare = [&](const auto& run) {
    Batch<T> values = given;
    run(values.data(), static_cast<int>(kBatch));
    for (size_t i = 0; i < values.size(); ++i)
      count += std::bit_cast<Bits<T>>(values[i]) != std::bit_cast<Bits<T>>(expected[i]) ? 1 : 0;
  };
  if (!tries_every_kernel) compare([&](T* values, int n) { apply(function, values, n); });
  for (const KernelSet* set : supported_kernels())
    if (tries_every_kernel) compare(std::get<Kernels<T>>(*set).of[function]);
  return count;
}

constexpr int kKinds = 16;

template <typename T>
Batch<T> random_batch(std::mt19937_64& random, int kind) {
  using Limits = std::numeric_limits<T>;
  constexpr std::array<T, 14> kSpecial{0,
                                       -T{0},
                                       1,
                                       -1,
                                       Limits::infinity(),
                                       -Limits::infinity(),
                                       Limits::quiet_NaN(),
                                       Limits::denorm_min(),
                                       Limits::max(),
                                       88.5,
                                       -103.875,
                                       709.5,
                                       -745,
                                       22};
  Batch<T> batch{};
  for (T& x : batch) {
    const T fraction = std::uniform_real_distribution<T>(-1, 1)(random);
    const auto scaled = [&] { return std::ldexp(fraction, 10 - static_cast<int>(random() % 70)); };
    x = kind == 0   ? std::bit_cast<T>(static_cast<Bits<T>>(random()))
        : kind == 1 ? kSpecial[random() % kSpecial.size()]
        : kind == 2 ? scaled()
        : kind == 3 ? 1 + scaled()
        : kind == 4 ? static_cast<T>(static_cast<double>(random() % 99'999) * std::numbers::pi / 4) + scaled()
        : kind == 5 ? fraction * 1'000'000
                    : std::ldexp(fraction + T{0.5}, kind - 7);
  }
  return batch;
}

void skip(const char* reason) { WARN("skipped: " << reason); }

Function each_function() {
  return static_cast<Function>(GENERATE(range(0, int{FUTHARK_RT_MATHS_FUNCTIONS})));
}

// The sum of `count(n)` for n up to `batches`, on all cores.
template <typename Count>
int64_t total_of(uint64_t batches, const Count& count) {
  std::atomic<uint64_t> next = 0;
  std::atomic<int64_t> total = 0;
  std::vector<std::jthread> threads;
  for (unsigned i = 0; i < std::thread::hardware_concurrency(); ++i)
    threads.emplace_back([&] {
      for (uint64_t n = 0; (n = next++) < batches;) total += count(n);
    });
  threads.clear();
  return total;
}

TEMPLATE_TEST_CASE("maths functions in lanes give the C library's bits", "[core]", float, double) {
  const Function function = each_function();
  CAPTURE(function);
  std::mt19937_64 random(1);
  for (int round = 0; round < 2 * kKinds; ++round)
    CHECK(differences(function, random_batch<TestType>(random, round % kKinds), false) == 0);
}

TEST_CASE("the table of roots of two has more places than a double", "[core]") {
  constexpr RootsOfTwo kRoots;
  for (size_t i = 0; i < RootsOfTwo::kCount; ++i) {
    const long double power = std::exp2(static_cast<long double>(i) / RootsOfTwo::kCount);
    CHECK(std::abs(power - kRoots.entries[2 * i] - kRoots.entries[2 * i] * kRoots.entries[2 * i + 1]) <
          0x1p-62);
  }
}

// A kernel that went wrong would only be set aside, and the test above would still pass.
TEMPLATE_TEST_CASE("the kernels that bound their errors are in use with glibc", "[core]", float, double) {
  if (supported_kernels().empty()) return skip("this CPU has no vectors with fused multiply-adds");
  for (int function = 0; function <= FUTHARK_RT_MATHS_POW; ++function)
    CHECK(is_trusted<TestType>(static_cast<Function>(function)));
}

TEST_CASE("every kernel gives glibc's bits for every float, or for 2^32 pairs", "[.][large][maths]") {
  const Function function = each_function();
  CAPTURE(function);
  if (!is_trusted<float>(function)) return skip("no kernel for this C library");
  CHECK(total_of((1ULL << 32) / kBatch, [&](uint64_t n) {
          Batch<float> batch{};
          for (size_t i = 0; i < kBatch; ++i) {
            const auto bits = static_cast<uint32_t>(n * kBatch + i);
            batch[i] = std::bit_cast<float>(bits);
            if (!takes_two(function)) continue;
            // A second argument for which most results are ordinary.
            const auto fraction = static_cast<float>(static_cast<int32_t>(bits * 2654435761U)) * 0x1p-31F;
            batch[kBatch + i] =
                function == FUTHARK_RT_MATHS_POW
                    ? fraction * 130 / (std::abs(static_cast<float>(std::ilogb(batch[i]))) + 1)
                    : batch[i] * fraction * 8;
          }
          return differences(function, batch, true);
        }) == 0);
}

TEST_CASE("every kernel gives glibc's bits for 2^30 doubles", "[.][large][maths]") {
  const Function function = each_function();
  CAPTURE(function);
  if (!is_trusted<double>(function)) return skip("no kernel for this C library");
  CHECK(total_of((1ULL << 30) / kBatch, [&](uint64_t n) {
          std::mt19937_64 random(n);
          return differences(function, random_batch<double>(random, static_cast<int>(n % kKinds)), true);
        }) == 0);
}

}  // namespace maths_test
