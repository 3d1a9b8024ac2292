#include <futhark_rt/codegen.h>

#include "support/support.hpp"

namespace {

// The second kernel writes the length of its own name, through a macro, which no variant of it can match.
constexpr const char* kKernelsInFutharksLayout = R"(
typedef int int32_t;
#ifdef __OPENCL_VERSION__
typedef long int64_t;
typedef ulong uint64_t;
typedef uint uint32_t;
#define FUTHARK_KERNEL __kernel
#define get_tblock_id get_group_id
#define get_num_tblocks get_num_groups
#else
typedef long long int64_t;
typedef unsigned long long uint64_t;
typedef unsigned uint32_t;
#define FUTHARK_KERNEL extern "C" __global__
#define __global
#define get_tblock_id(d) blockIdx.x
#define get_num_tblocks(d) gridDim.x
#define get_local_id(d) threadIdx.x
#define get_local_size(d) blockDim.x
#endif
#define NAME_BYTES sizeof(__func__)
FUTHARK_KERNEL
void add(__global int *sums, int term)
{
    sums[get_tblock_id(0)] += term;
}
FUTHARK_KERNEL
void sly(__global int *sums, int term)
{
    sums[get_tblock_id(0)] += term * NAME_BYTES;
}
)";

}  // namespace

TEST_CASE("a variant runs only where its guard holds, and never if its trial gave other results", "[api]") {
  using namespace futhark_rt;
  for (const std::string& backend : support::available_gpus()) {
    const Context context(Config().set("backend", backend).set("adapt_force", "merge2").set("profile", "1"));
    const futhark_rt_module_desc desc{sizeof desc, kKernelsInFutharksLayout, nullptr, 0, nullptr};
    futhark_rt_module* built = nullptr;
    REQUIRE(futhark_rt_program_module_new(context.get(), &desc, &built) == FUTHARK_RT_OK);
    const Module module(context.get(), {built, futhark_rt_module_free});

    std::vector<int> sums(6);
    const Buffer device = context.allocate(FUTHARK_RT_DEVICE, sizeof(int) * sums.size());
    context.copy(device.view<int>({6}), context.wrap(sums).view<int>({6}));
    module.launch("sly", {{1, 1, 1}, {1, 1, 1}}, device, 1000);
    CHECK_FALSE(context.report() == support::Has{R"("variant")"});
    module.launch("add", {{5, 1, 1}, {1, 1, 1}}, device, 1);
    module.launch("add", {{5, 1, 1}, {1, 1, 1}}, device, 10);
    module.launch("add", {{3, 1, 1}, {1, 1, 1}}, device, 100);
    context.copy(context.wrap(sums).view<int>({6}), device.view<int>({6}));
    CHECK(sums == std::vector{4111, 111, 111, 11, 11, 0});
    CHECK(context.report() == support::Has{R"("variant":"merge2")"});
  }
}
