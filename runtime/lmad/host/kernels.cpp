// Compiled once per instruction set; FUTHARK_RT_ISA names the table that this compilation defines.
#include "lmad/host/transpose-inl.hpp"

namespace futhark_rt::lmad {
namespace {

#if FUTHARK_RT_PORTABLE

constexpr int64_t kShuffleBytes = 0;
constexpr auto shuffle = nullptr;

#else

#if FUTHARK_RT_HAS_VBMI
constexpr int64_t kShuffleBytes = 64;
#else
constexpr int64_t kShuffleBytes = 16;
#endif
using ShuffleTag = hn::FixedTag<uint8_t, kShuffleBytes>;
using ShuffleVector = hn::Vec<ShuffleTag>;

INLINE ShuffleVector merge_window(ShuffleVector merged, ShuffleVector window, ShuffleVector control) {
#if FUTHARK_RT_HAS_VBMI
  const __mmask64 wanted = _mm512_testn_epi8_mask(control.raw, _mm512_set1_epi8(-128));
  return ShuffleVector{_mm512_mask_permutexvar_epi8(merged.raw, wanted, control.raw, window.raw)};
#else
  return hn::Or(merged, hn::TableLookupBytesOr0(window, control));
#endif
}

// `Windows` is 0 where the count is known only at run time.
template <int64_t Windows>
void shuffle_with(const ShuffleProgram program, std::byte* dst, const std::byte* src, int64_t steps) {
  const ShuffleTag d;
  const int64_t windows = Windows == 0 ? program.windows : Windows;
  for (; steps > 0; --steps, dst += program.dst_step, src += program.src_step) {
    for (int64_t vector = 0; vector < program.vectors; ++vector) {
      ShuffleVector merged = hn::Zero(d);
      for (int64_t i = vector * windows; i < (vector + 1) * windows; ++i) {
        const std::byte* window = src + program.offsets[i];
        if (vector % (kLine / kShuffleBytes) == 0) prefetch(window + program.prefetch_offset);
        merged = merge_window(merged, load(d, window), load(d, program.controls + i * kShuffleBytes));
      }
      store(d, merged, dst + vector * kShuffleBytes);
    }
  }
}

void shuffle(const ShuffleProgram& program, std::byte* dst, const std::byte* src, int64_t steps) {
  switch (program.windows) {
    case 1: return shuffle_with<1>(program, dst, src, steps);
    case 2: return shuffle_with<2>(program, dst, src, steps);
    case 3: return shuffle_with<3>(program, dst, src, steps);
    case 4: return shuffle_with<4>(program, dst, src, steps);
    default: return shuffle_with<0>(program, dst, src, steps);
  }
}

#endif

}  // namespace

#define FUTHARK_RT_QUOTE(name) #name
#define FUTHARK_RT_NAME(name) FUTHARK_RT_QUOTE(name)

namespace isa {
extern const HostKernels FUTHARK_RT_ISA;
const HostKernels FUTHARK_RT_ISA{
    FUTHARK_RT_NAME(FUTHARK_RT_ISA), kShuffleBytes, transpose, transpose_streaming, shuffle, put_rows, put, flush,
    fence};
}  // namespace isa

}  // namespace futhark_rt::lmad
