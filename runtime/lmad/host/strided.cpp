// The copy of last resort: an element at a time, in blocks where the two sides run along different
// dimensions.
#include "lmad/host/job.hpp"
#include "lmad/odometer.hpp"

namespace futhark_rt::lmad {
namespace {

// `Size` is 0 where the element size is known only at run time.
template <size_t Size>
void copy_block(std::byte* dst, const std::byte* src, Dim inner, Dim outer, size_t element) {
  for (int64_t j = 0; j < outer.extent; ++j)
    for (int64_t i = 0; i < inner.extent; ++i)
      std::memmove(dst + j * outer.dst + i * inner.dst, src + j * outer.src + i * inner.src,
                   Size == 0 ? element : Size);
}

// For elements of `Size` to 2 * `Size` bytes. Such rows mostly have a cache line each, so the time goes to
// waiting for lines, unless many are asked for at once.
template <size_t Size>
void copy_short_rows(std::byte* dst, const std::byte* src, Dim inner, Dim outer, size_t element) {
  constexpr int64_t kAhead = 12;
  for (int64_t j = 0; j < outer.extent; ++j)
    for (int64_t i = 0; i < inner.extent; ++i) {
      std::byte* to = dst + j * outer.dst + i * inner.dst;
      const std::byte* from = src + j * outer.src + i * inner.src;
      if (i + kAhead < inner.extent) {
        __builtin_prefetch(to + kAhead * inner.dst, 1);
        __builtin_prefetch(from + kAhead * inner.src);
      }
      std::array<std::byte, Size> head;
      std::array<std::byte, Size> tail;
      std::memcpy(head.data(), from, Size);
      std::memcpy(tail.data(), from + element - Size, Size);
      std::memcpy(to, head.data(), Size);
      std::memcpy(to + element - Size, tail.data(), Size);
    }
}

auto block_kernel(int64_t element) {
  switch (element) {
    case 1: return copy_block<1>;
    case 2: return copy_block<2>;
    case 3: return copy_block<3>;
    case 4: return copy_block<4>;
    case 8: return copy_block<8>;
    case 12: return copy_block<12>;
    case 16: return copy_block<16>;
    default: break;
  }
  if (element < 16 || element > kMaxShortRowBytes) return copy_block<0>;
  return element <= 32 ? copy_short_rows<16> : copy_short_rows<32>;
}

}  // namespace

void copy_strided(const HostJob& job) {
  constexpr int64_t kBlockElements = 1024;
  constexpr int64_t kTransposedSide = 32;
  Dims grid = job.layout.dims;
  if (grid.size() == 1) grid.push_back({1, 0, 0});
  const int across = src_innermost(grid);
  if (across > 1) std::swap(grid[1], grid[across]);
  const Dim inner = grid[0];
  const Dim outer = grid[1];
  const int64_t inner_side = std::min(
      inner.extent, across == 0 ? kBlockElements : kBlockElements / std::min(outer.extent, kTransposedSide));
  const int64_t outer_side = kBlockElements / inner_side;
  grid.erase(0);
  grid.erase(0);

  const int64_t inner_blocks = ceil_div(inner.extent, inner_side);
  const int64_t blocks = inner_blocks * ceil_div(outer.extent, outer_side);
  const auto kernel = block_kernel(job.layout.element);
  job.share(blocks * grid.count(), [&](int64_t begin, int64_t end) {
    Odometer at(grid, begin / blocks);
    int64_t i = begin % inner_blocks * inner_side;
    int64_t j = begin % blocks / inner_blocks * outer_side;
    for (; begin < end; ++begin) {
      kernel(job.dst + at.dst + i * inner.dst + j * outer.dst,
             job.src + at.src + i * inner.src + j * outer.src,
             {std::min(inner_side, inner.extent - i), inner.dst, inner.src},
             {std::min(outer_side, outer.extent - j), outer.dst, outer.src},
             static_cast<size_t>(job.layout.element));
      if ((i += inner_side) < inner.extent) continue;
      i = 0;
      if ((j += outer_side) < outer.extent) continue;
      j = 0;
      at.advance();
    }
  });
}

}  // namespace futhark_rt::lmad
