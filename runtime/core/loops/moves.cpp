#include "core/loops/moves.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/memory/host_pages.hpp"
#include "lmad/layout.hpp"

namespace futhark_rt::core {
namespace {

struct Addresses {
  uintptr_t begin;
  uintptr_t end;
  bool meets(const Addresses& other) const { return begin < other.end && other.begin < end; }
};

Addresses addresses_of(const futhark_rt_move& move, const void* first, const int64_t* strides) {
  const auto start = reinterpret_cast<uintptr_t>(first);
  Addresses range{start, start + static_cast<uintptr_t>(move.element_bytes)};
  for (int i = 0; i < move.rank; ++i) {
    if (move.shape[i] == 1) continue;
    (strides[i] < 0 ? range.begin : range.end) +=
        static_cast<uintptr_t>((move.shape[i] - 1) * strides[i] * move.element_bytes);
  }
  return range;
}

// Each stride must step over all that the smaller ones reach.
bool writes_each_once(const futhark_rt_move& move) {
  std::array<std::pair<int64_t, int64_t>, lmad::kMaxRank> steps{};
  size_t count = 0;
  for (int i = 0; i < move.rank; ++i)
    if (move.shape[i] != 1) steps[count++] = {std::abs(move.dst_strides[i]), move.shape[i]};
  std::sort(steps.begin(), steps.begin() + count);
  int64_t reach = 0;
  for (const auto& [stride, extent] : std::span(steps).first(count)) {
    if (stride <= reach) return false;
    reach += stride * (extent - 1);
  }
  return true;
}

}  // namespace

int64_t elements_of(const futhark_rt_move& move) {
  uint64_t count = 1;
  for (int i = 0; i < move.rank; ++i) count *= static_cast<uint64_t>(std::max<int64_t>(move.shape[i], 0));
  return static_cast<int64_t>(count);
}

bool clear_lazily(BlockPool& pool, const futhark_rt_move& move) {
  // Below it, malloc() reuses memory, so calloc() has to clear that too.
  constexpr int64_t kLeastBytes = 32 << 20;
  const int64_t bytes = elements_of(move) * move.element_bytes;
  if (bytes < kLeastBytes || move.rank > lmad::kMaxRank || !writes_each_once(move)) return false;
  const Addresses source = addresses_of(move, move.src, move.src_strides);
  const Addresses filled = addresses_of(move, move.dst, move.dst_strides);
  const auto* value = static_cast<const char*>(move.src);
  if (source.end - source.begin != static_cast<uintptr_t>(move.element_bytes) ||
      filled.end - filled.begin != static_cast<uintptr_t>(bytes) ||
      std::any_of(value, value + move.element_bytes, [](char byte) { return byte != 0; }))
    return false;
  const int64_t capacity = pool.capacity_of(filled.begin);
  return capacity >= bytes && HostPages::clear_if_sparse(filled.begin, capacity, bytes);
}

bool are_independent(std::span<const futhark_rt_move> moves) {
  for (const futhark_rt_move& move : moves) {
    if (elements_of(move) == 0) continue;
    if (move.rank > lmad::kMaxRank || !writes_each_once(move)) return false;
    const Addresses written = addresses_of(move, move.dst, move.dst_strides);
    for (const futhark_rt_move& other : moves) {
      if (elements_of(other) == 0) continue;
      if (written.meets(addresses_of(other, other.src, other.src_strides))) return false;
      if (&other != &move && written.meets(addresses_of(other, other.dst, other.dst_strides))) return false;
    }
  }
  return true;
}

}  // namespace futhark_rt::core
