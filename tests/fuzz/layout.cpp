// Any pair of views is refused, or copied as a plain loop would; and the device planner takes it too.
#include <cstring>
#include <futhark_rt/futhark_rt.hpp>

#include "lmad/device/device_copy.hpp"

using namespace futhark_rt;

namespace {

constexpr size_t kBytes = 1 << 16;

struct Input {
  std::span<const uint8_t> rest;

  int64_t byte() {
    const int64_t value = rest.empty() ? 0 : rest[0];
    rest = rest.subspan(rest.empty() ? 0 : 1);
    return value;
  }

  // Mostly small, sometimes anything.
  int64_t number() {
    const int64_t first = byte();
    if (first < 192) return first - 32;
    uint64_t value = 0;
    for (int i = first < 248 ? 2 : 8; i > 0; --i) value = value << 8 | static_cast<uint64_t>(byte());
    return static_cast<int64_t>(first % 8 == 0 ? -value : value);
  }
};

void copy_plainly(const futhark_rt_view& dst, const futhark_rt_view& src, int dim, std::byte* to,
                  const std::byte* from) {
  if (dim == dst.rank) std::memcpy(to, from, static_cast<size_t>(dst.element_bytes));
  for (int64_t i = 0; dim < dst.rank && i < dst.shape[dim]; ++i)
    copy_plainly(dst, src, dim + 1, to + i * dst.strides[dim] * dst.element_bytes,
                 from + i * src.strides[dim] * dst.element_bytes);
}

std::vector<Context> make_contexts() {
  std::vector<Context> contexts;
  for (const char* isa : {"", "portable"})
    for (const int64_t streaming : {0, 1 << 30})
      contexts.emplace_back(
          Config().set("backend", "c").set("isa", isa).set_param("copy.streaming_bytes", streaming));
  return contexts;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data,
                                      size_t size) {  // NOLINT(readability-identifier-naming)
  static const std::vector<Context> contexts = make_contexts();
  static const std::vector<std::byte> noise = [] {
    std::vector<std::byte> bytes(kBytes);
    for (size_t i = 0; i < kBytes; ++i) bytes[i] = static_cast<std::byte>(i * i * 31 >> 5 ^ i);
    return bytes;
  }();
  Input in{{data, size}};
  const Context& context = contexts[static_cast<size_t>(in.byte()) % contexts.size()];
  std::vector<std::byte> out(noise.rbegin(), noise.rend());
  std::vector<std::byte> expected = out;
  const bool in_place = in.byte() % 4 == 0;
  const Buffer to = context.wrap(out);
  const Buffer from = in_place ? to : context.wrap(noise);

  futhark_rt_view dst{sizeof dst, to.get(), in.number(), in.number(), static_cast<int>(in.byte() % 34),
                      {},         {}};
  futhark_rt_view src{sizeof src, from.get(), dst.element_bytes, in.number(), dst.rank, {}, {}};
  const size_t rank = std::min<size_t>(static_cast<size_t>(dst.rank), FUTHARK_RT_MAX_RANK);
  for (size_t i = 0; i < rank; ++i) {
    dst.shape[i] = src.shape[i] = in.rest.empty() ? 1 : in.number();
    dst.strides[i] = in.number();
    src.strides[i] = in.number();
  }
  futhark_rt_is_batched_transpose(dst.rank, dst.shape, dst.strides, src.strides, nullptr);

  if (futhark_rt_copy(context.get(), &dst, &src) != FUTHARK_RT_OK) {
    if (detail::adopt(futhark_rt_take_error(context.get())).empty()) __builtin_trap();
  } else if (std::count(dst.shape, dst.shape + rank, 0) == 0) {
    const std::vector<std::byte> before = in_place ? expected : noise;
    copy_plainly(dst, src, 0, expected.data() + dst.offset * dst.element_bytes,
                 before.data() + src.offset * dst.element_bytes);
    lmad::DeviceOptions options{256, 48 << 10};
    options.tuning.min_tiled_units = 0;
    const lmad::Plan plan(dst.element_bytes, {dst.shape, rank}, {dst.offset, {dst.strides, rank}},
                          {src.offset, {src.strides, rank}});
    lmad::for_each_launch(plan, options, [&](const lmad::DeviceLaunch& launch) {
      if (launch.blocks <= 0 || launch.shared_bytes > options.max_shared_bytes) __builtin_trap();
    });
  }
  if (out != expected) __builtin_trap();
  return 0;
}
