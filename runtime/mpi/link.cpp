#include "mpi/link.hpp"

#include <futhark_rt/extension.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>

namespace futhark_rt::mpi {
namespace {

constexpr int64_t kStreamedSlotBytes = 32 << 10;
constexpr int64_t kLongRunBytes = 256;

Array tile_of(Array array, const Point& start, const Point& shape) {
  for (size_t dim = 0; dim < static_cast<size_t>(array.view.rank); ++dim) {
    array.view.offset += start[dim] * array.view.strides[dim];
    array.view.shape[dim] = shape[dim];
  }
  return array;
}

// Streaming pays only if most cache lines are written whole: runs are long, or start and end with lines.
bool fills_cache_lines(const futhark_rt_view& view) {
  int64_t run = 1;
  for (int dim = view.rank - 1; dim >= 0; --dim) {
    if (view.shape[dim] == 1 || std::abs(view.strides[dim]) != run) continue;
    run *= view.shape[dim];
    dim = view.rank;
  }
  if (run * view.element_bytes >= kLongRunBytes) return true;
  int64_t step = run;
  for (int dim = 0; dim < view.rank; ++dim)
    if (view.shape[dim] > 1 && std::abs(view.strides[dim]) >= run) step = std::gcd(step, view.strides[dim]);
  const uintptr_t first =
      futhark_rt_buffer_handle(view.buffer) + static_cast<uintptr_t>(view.offset * view.element_bytes);
  return first % kCacheLineBytes == 0 && step * view.element_bytes % kCacheLineBytes == 0;
}

}  // namespace

Link::Link(RunState& run, LinkSetup setup)
    : run_(run),
      setup_(std::move(setup)),
      innermost_first_(
          innermost_first({setup_.src.view.strides, static_cast<size_t>(setup_.src.view.rank)})) {}

void Link::start() {
  setup_.pieces.rewind();
  done_ = settled_ = 0;
  if (setup_.route == Route::own) return;
  for (int64_t piece = 0; piece < std::min(kSlots, setup_.offers()); ++piece)
    leads() ? lead() : expect(piece);
}

bool Link::advance() {
  const int64_t count = setup_.offers();
  if (setup_.route == Route::own) {
    if (done_ == count) return false;
    unless_failed([&] { copy_directly(); });
    ++done_;
    return true;
  }
  if (!leads()) {
    if (done_ == count || !slot_of(done_).is_idle()) return false;
    follow();
    return true;
  }
  for (; settled_ < done_ && slot_of(settled_).is_idle(); ++settled_)
    if (setup_.route == Route::push && slot_of(settled_).reply.bytes == 0) note_failed_peer();
  if (done_ == count || done_ == settled_ + kSlots) return false;
  lead();
  return true;
}

bool Link::is_finished() const {
  if (done_ < setup_.offers()) return false;
  if (setup_.route != Route::own && leads()) return settled_ == done_;
  return std::all_of(slots_.begin(), slots_.end(), [](const Slot& slot) { return slot.is_idle(); });
}

Message Link::offer_in(Slot& slot, int64_t piece) const {
  const Staging& staging = setup_.staging;
  slot.offset = staging.offset + piece % kSlots * staging.slot_bytes;
  if (setup_.route != Route::message) return {&slot.offset, sizeof slot.offset};
  return {reinterpret_cast<std::byte*>(futhark_rt_buffer_handle(staging.sent)) + slot.offset,
          static_cast<int>(staging.slot_bytes)};
}

void Link::lead() {
  Slot& slot = slot_of(done_);
  slot.offer = offer_in(slot, done_);
  ++done_;
  const bool is_ready = unless_failed([&] {
    const int64_t bytes = setup_.packs() ? pack(slot.offset) : 0;
    if (setup_.route == Route::message) slot.offer.bytes = static_cast<int>(bytes);
  });
  if (!is_ready) slot.offer.bytes = 0;
  if (setup_.route != Route::message) {
    slot.reply = {&slot.reply_byte, 1};
    run_.transport->receive(slot.reply, setup_.peer, tag(true));
  }
  run_.transport->send(slot.offer, setup_.peer, tag(false));
}

void Link::expect(int64_t piece) {
  Slot& slot = slot_of(piece);
  slot.offer = offer_in(slot, piece);
  run_.transport->receive(slot.offer, setup_.peer, tag(false));
}

void Link::follow() {
  Slot& slot = slot_of(done_);
  if (slot.offer.bytes == 0) note_failed_peer();
  const bool is_taken = unless_failed([&] { take(slot); });
  if (setup_.route != Route::message) {
    slot.reply = {&slot.reply_byte, is_taken ? 1 : 0};
    run_.transport->send(slot.reply, setup_.peer, tag(true));
  }
  if (done_ + kSlots < setup_.offers()) expect(done_ + kSlots);
  ++done_;
}

// The fences order the work with the messages on either side of it, as MPI_Win_sync would.
template <class Work>
bool Link::unless_failed(const Work& work) {
  if (run_.failure.status != FUTHARK_RT_OK) return false;
  std::atomic_thread_fence(std::memory_order_acquire);
  run_.fail(attempt([&] {
    try {
      work();
    } catch (const Exception& error) {
      throw Exception(error.status(), fmt::format("rank {}: {}", run_.transport->rank(), error.what()));
    }
  }));
  std::atomic_thread_fence(std::memory_order_release);
  return run_.failure.status == FUTHARK_RT_OK;
}

void Link::note_failed_peer() {
  run_.fail(attempt([&] {
    throw Exception(FUTHARK_RT_FAILED, fmt::format("rank {}: it failed during this run", setup_.peer));
  }));
}

void Link::write(const Tile& tile, const Array& src) const {
  const Array dst = tile_of(setup_.dst, tile.dst_start, tile.shape);
  copy_array(run_.context, dst, src, setup_.streams && fills_cache_lines(dst.view));
}

void Link::take(const Slot& slot) {
  if (setup_.packs()) return unpack(slot.offset, slot.offer.bytes);
  setup_.peer_src ? read_peer() : copy_directly();
}

void Link::read_peer() {
  auto* buffer = reinterpret_cast<std::byte*>(futhark_rt_buffer_handle(setup_.staging.packed));
  for (int64_t piece = 0; piece < setup_.pieces.count(); ++piece)
    setup_.pieces.next([&](const Tile& tile, int64_t) {
      setup_.peer_src->read(buffer, tile.src_start, tile.shape);
      write(tile, packed(tile, 0));
    });
}

void Link::copy_directly() {
  setup_.pieces.next(
      [&](const Tile& tile, int64_t) { write(tile, tile_of(setup_.src, tile.src_start, tile.shape)); });
}

int64_t Link::pack(int64_t offset) {
  const int64_t element_bytes = setup_.travelling().view.element_bytes;
  // Taking changed lines from another core's cache can be three times as slow as reading them from memory.
  const bool streaming = setup_.route == Route::ring && setup_.staging.slot_bytes >= kStreamedSlotBytes;
  const int64_t elements = setup_.pieces.next([&](const Tile& tile, int64_t before) {
    copy_array(run_.context, packed(tile, offset + before * element_bytes),
               tile_of(setup_.src, tile.src_start, tile.shape), streaming);
  });
  if (is_on_device(setup_.src)) {
    copy_staged(setup_.staging.sent, setup_.staging.packed, offset, elements * element_bytes);
    detail::check(run_.context, futhark_rt_sync(run_.context));
  }
  return elements * element_bytes;
}

void Link::unpack(int64_t offset, int64_t bytes) {
  const int64_t element_bytes = setup_.travelling().view.element_bytes;
  copy_staged(setup_.staging.packed, setup_.staging.sent, offset, bytes);
  setup_.pieces.next(
      [&](const Tile& tile, int64_t before) { write(tile, packed(tile, offset + before * element_bytes)); });
  // The slot is about to receive again.
  if (is_on_device(setup_.dst)) detail::check(run_.context, futhark_rt_sync(run_.context));
}

Array Link::packed(const Tile& tile, int64_t offset) const {
  Array array = setup_.travelling();
  array.view.buffer = setup_.staging.packed;
  array.view.offset = offset / array.view.element_bytes;
  int64_t stride = 1;
  for (const size_t dim : innermost_first_) {
    array.view.shape[dim] = tile.shape[dim];
    array.view.strides[dim] = stride;
    stride *= tile.shape[dim];
  }
  return array;
}

void Link::copy_staged(futhark_rt_buffer* dst, futhark_rt_buffer* src, int64_t offset, int64_t bytes) const {
  if (dst == src) return;
  const auto range_of = [&](futhark_rt_buffer* buffer) {
    return Array{{sizeof(futhark_rt_view), buffer, 1, offset, 1, {bytes}, {1}}, kRawBytes};
  };
  copy_array(run_.context, range_of(dst), range_of(src), false);
}

}  // namespace futhark_rt::mpi
