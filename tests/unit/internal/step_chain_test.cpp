// Arrays are modelled by the number of the step whose results they hold.
#include "backends/gpu/adapt/step_chain.hpp"

#include <random>

#include "support/support.hpp"

namespace step_chain_test {
namespace {

using namespace futhark_rt::core;
using namespace futhark_rt::core::adapt;

// The kernel's arguments are an input, an output, a counter, and a scalar that must stay.
struct Model {
  static constexpr Handle kArrays = 5;

  Model() {
    for (Handle array = 0; array < kArrays; ++array) allocations.add({address(array), 100});
  }
  static Handle address(Handle array) { return 1000 * (array + 1); }

  static void apply(std::map<Handle, uint64_t>& memory, const std::array<uint64_t, 4>& args, int steps,
                    uint64_t stride) {
    CHECK(args[0] != args[1]);
    uint64_t value = memory[args[0]];
    for (int step = 0; step < steps; ++step)
      value = value * 31 + (args[2] + static_cast<uint64_t>(step) * stride) * 7 + args[3];
    memory[args[1]] = value;
  }

  void launch(Handle from, Handle to, uint64_t counter, uint64_t scalar) {
    std::array<uint64_t, 4> values{address(from), address(to), counter, scalar};
    const std::array<void*, 4> args{values.data(), &values[1], &values[2], &values[3]};
    const std::array<size_t, 4> sizes{8, 8, 8, 8};
    const futhark_rt_launch_desc d{sizeof d,    {1, 1, 1},    {1, 1, 1}, 0,      4,
                                   args.data(), sizes.data(), "k",       nullptr};
    const auto queue = [this](Variant* variant, const futhark_rt_launch_desc& queued) {
      std::array<uint64_t, 4> given{};
      for (size_t i = 0; i < given.size(); ++i) given.at(i) = *static_cast<uint64_t*>(queued.args[i]);
      apply(joined, given, variant != nullptr ? variant->steps : 1, stepper.strides[0]);
      ++launches;
    };
    apply(plain, values, 1, 0);
    if (chain.extend({nullptr, &stepper}, d)) return;
    chain.close();
    queue(nullptr, d);
    chain.open({nullptr, &stepper}, d, queue);
  }

  Allocations allocations{true};
  Variant stepper{
      nullptr,
      nullptr,
      {futhark_rt::passes::gpu::find_recipe("steps7"), {}, Stencil{1, 25, 0, 7, {{0, 1, 4}}, {2}}},
      allocations};
  StepChain chain{allocations};
  std::map<Handle, uint64_t> plain;
  std::map<Handle, uint64_t> joined;
  int launches = 0;
};

TEST_CASE("a loop over two or three arrays takes few launches, and leaves each array as it would be",
          "[core]") {
  const Handle arrays = GENERATE(2U, 3U);
  const Handle steps = GENERATE(range(1U, 30U), 200U);
  Model model;
  for (Handle step = 0; step < steps; ++step)
    model.launch(step % arrays, (step + 1) % arrays, 1000 - 3 * step, 9);
  model.chain.close();
  CHECK(model.joined == model.plain);
  if (steps == 200) CHECK(model.launches < 40);
}

TEST_CASE("launches that break a chain, or keep their results, are not lost in it", "[core]") {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a test must repeat
  const auto rarely = [&] { return random() % 16 == 0; };
  Model model;
  Handle from = 0;
  Handle before = 1;
  for (uint64_t step = 0; step < 5000; ++step) {
    if (rarely()) from = random() % Model::kArrays;
    const Handle to =
        rarely() || before == from ? (from + 1 + random() % (Model::kArrays - 1)) % Model::kArrays : before;
    model.launch(from, to, rarely() ? 0 : step, rarely() ? 1 : 0);
    before = std::exchange(from, to);
    if (!rarely()) continue;
    model.chain.close();
    REQUIRE(model.joined == model.plain);
  }
  CHECK(model.launches < 4900);
}

}  // namespace
}  // namespace step_chain_test
