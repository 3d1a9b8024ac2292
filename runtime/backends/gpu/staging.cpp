#include "backends/gpu/staging.hpp"

namespace futhark_rt::core {
namespace {

constexpr int kMaxLanes = 16;  // fills a PCIe 5 link even at 3 GB/s a thread
constexpr int64_t kBufferBytes = 1 << 20;

}  // namespace

void Staging::clear() noexcept {
  if (ring_) best_effort([&] { driver_.finish(); });
  lanes_.clear();
  ring_.reset();
}

void Staging::for_each_lane(int64_t pieces, FunctionRef<void(Lane&)> body) {
  // Pinning is slow, so the ring is only as large as the transfers so far could use.
  const int64_t wanted =
      std::min<int64_t>({lmad::ceil_div(pieces, 8), context_.scheduler().count(), kMaxLanes});
  if (std::ssize(lanes_) < wanted) {
    clear();
    ring_ = driver_.pin(2 * wanted * kBufferBytes);
    for (int64_t lane = 0; lane < wanted; ++lane) {
      std::byte* data = ring_->data + 2 * lane * kBufferBytes;
      Slot first{driver_.fence(), data};
      Slot second{driver_.fence(), data + kBufferBytes};
      lanes_.push_back({std::move(first), std::move(second)});
    }
  }
  try {
    context_.scheduler().for_each(wanted, [&](int64_t lane) { body(lanes_[static_cast<size_t>(lane)]); });
  } catch (...) {
    clear();  // a buffer may be in flight with no fence behind it
    throw;
  }
}

void Staging::upload(const lmad::Layout& layout, Handle device, const std::byte* host) {
  const lmad::Pieces pieces(layout, kBufferBytes);
  const lmad::HostOptions options{&context_.host_kernels(), nullptr, {.streaming_bytes = 64 << 10}};
  std::atomic<int64_t> next = 0;
  for_each_lane(pieces.size(), [&](Lane& lane) {
    for (int64_t index = next++; index < pieces.size(); index = next++) {
      const lmad::Layout piece = pieces[index];
      lane[0].fence->wait();
      lmad::copy_on_host(lmad::Plan(lmad::with_dense_dst(piece)), lane[0].data, host, options);
      driver_.write(device, piece.dst, lane[0].data, piece.bytes(), Driver::HostMemory::pinned);
      lane[0].fence->mark();
      std::swap(lane[0], lane[1]);
    }
  });
}

void Staging::download(const lmad::Layout& layout, Handle device, std::byte* host) {
  const lmad::Pieces pieces(layout, kBufferBytes);
  lmad::HostOptions options{&context_.host_kernels()};
  if (layout.bytes() >= options.tuning.streaming_bytes) options.tuning.streaming_bytes = 64 << 10;
  std::atomic<int64_t> next = 0;
  for_each_lane(pieces.size(), [&](Lane& lane) {
    const auto request = [&](Slot& slot) -> std::optional<lmad::Layout> {
      const int64_t index = next++;
      if (index >= pieces.size()) return std::nullopt;
      const lmad::Layout piece = pieces[index];
      driver_.read(slot.data, device, piece.dst, piece.bytes(), Driver::HostMemory::pinned);
      slot.fence->mark();
      return piece;
    };
    for (std::optional<lmad::Layout> piece = request(lane[0]); piece; std::swap(lane[0], lane[1])) {
      const std::optional<lmad::Layout> following = request(lane[1]);
      lane[0].fence->wait();
      lmad::copy_on_host(lmad::Plan(lmad::reversed(lmad::with_dense_dst(*piece))), host, lane[0].data,
                         options);
      piece = following;
    }
  });
}

}  // namespace futhark_rt::core
