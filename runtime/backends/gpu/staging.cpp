#include "backends/gpu/staging.hpp"

#include <bit>

namespace futhark_rt::core {
namespace {

// The first and last pieces overlap with nothing, and each costs a fork, a join and two driver calls.
constexpr int64_t kWantedPieces = 16;
constexpr int64_t kMinPieceBytes = 1 << 20;
constexpr int64_t kMaxPieceBytes = 8 << 20;

}  // namespace

void Staging::clear() noexcept {
  if (ring_) best_effort([&] { driver_.finish(); });
  slots_ = {};
  slot_bytes_ = 0;
  ring_.reset();
}

void Staging::with_ring(const lmad::Layout& layout, FunctionRef<void(const lmad::Pieces&)> transfer) {
  const auto wanted = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(layout.bytes())));
  const int64_t piece_bytes = std::clamp(wanted / kWantedPieces, kMinPieceBytes, kMaxPieceBytes);
  try {
    // Pinning is slow, so the ring is only as large as the transfers so far could use.
    if (slot_bytes_ < piece_bytes) {
      clear();
      ring_ = driver_.pin(kSlots * piece_bytes);
      for (int64_t i = 0; i < kSlots; ++i) slot_of(i) = {driver_.fence(), ring_->data + i * piece_bytes};
      slot_bytes_ = piece_bytes;
    }
    transfer(lmad::Pieces(layout, piece_bytes));
  } catch (...) {
    clear();  // a buffer may be in flight with no fence behind it
    throw;
  }
}

lmad::HostOptions Staging::host_options(bool streaming) const {
  lmad::HostTuning tuning{.bytes_per_thread = 128 << 10};
  if (streaming) tuning.streaming_bytes = 64 << 10;
  return {&context_.host_kernels(), &context_.scheduler(), tuning};
}

void Staging::upload(const lmad::Layout& layout, Handle device, const std::byte* host) {
  with_ring(layout, [&](const lmad::Pieces& pieces) {
    for (int64_t index = 0; index < pieces.size(); ++index) {
      const lmad::Layout piece = pieces[index];
      const Slot& slot = slot_of(index);
      slot.fence->wait();
      lmad::copy_on_host(lmad::Plan(lmad::with_dense_dst(piece)), slot.data, host, host_options(true));
      driver_.write(device, piece.dst, slot.data, piece.bytes(), Driver::HostMemory::pinned);
      slot.fence->mark();
    }
  });
}

void Staging::download(const lmad::Layout& layout, Handle device, std::byte* host) {
  const lmad::HostOptions options = host_options(layout.bytes() >= lmad::HostTuning{}.streaming_bytes);
  with_ring(layout, [&](const lmad::Pieces& pieces) {
    for (int64_t index = 0, requested = 0; index < pieces.size(); ++index) {
      for (; requested < std::min(index + kSlots, pieces.size()); ++requested) {
        const lmad::Layout piece = pieces[requested];
        driver_.read(slot_of(requested).data, device, piece.dst, piece.bytes(), Driver::HostMemory::pinned);
        slot_of(requested).fence->mark();
      }
      slot_of(index).fence->wait();
      lmad::copy_on_host(lmad::Plan(lmad::reversed(lmad::with_dense_dst(pieces[index]))), host,
                         slot_of(index).data, options);
    }
  });
}

}  // namespace futhark_rt::core
