#include "mpi/link.hpp"

#include <algorithm>

namespace futhark_rt::mpi {
namespace {

// Taking changed lines from another core's cache can be three times as slow as reading them from memory.
constexpr int64_t kStreamedSlotBytes = 32 << 10;

}  // namespace

void Link::start() {
  cursor_ = {};
  expected_ = done_ = settled_ = 0;
  array_place_ = leads() ? place_of_array() : std::nullopt;
  const bool is_piecewise = leads() ? !array_place_ : traffic().route == Route::ring;
  offers_ = is_piecewise ? traffic().pieces.count() : 1;
  if (run_.lost_peers.contains(traffic().peer)) return;
  if (!leads()) return expect_offers(kSlots);
  while (done_ < std::min(kSlots, offers_)) lead();
}

bool Link::advance() {
  if (settled_ == offers_) return false;
  if (run_.lost_peers.contains(traffic().peer)) {
    if (!traffic().sends) run_.note_lost(traffic().peer);
    settled_ = offers_;
  } else if (!leads()) {
    if (!slot_of(done_).is_idle()) return false;
    follow();
  } else if (settled_ < done_ && slot_of(settled_).is_idle()) {
    settle(slot_of(settled_++));
  } else if (done_ < std::min(offers_, settled_ + kSlots)) {
    lead();
  } else {
    return false;
  }
  return true;
}

bool Link::is_finished() const {
  return settled_ == offers_ &&
         std::all_of(slots_.begin(), slots_.end(), [](const Slot& slot) { return slot.is_idle(); });
}

Message Link::offer_in(Slot& slot, Message::Kind kind) const {
  const Tag tag = setup_.traffic.route == Route::push ? Tag::receiver_offer : Tag::sender_offer;
  return {kind, setup_.traffic.peer, tag, &slot.offer, sizeof slot.offer};
}

Message Link::reply_in(Slot& slot, Message::Kind kind) const {
  const Tag tag = setup_.traffic.route == Route::push ? Tag::sender_reply : Tag::receiver_reply;
  return {kind, setup_.traffic.peer, tag, &slot.is_taken, sizeof slot.is_taken};
}

std::optional<int64_t> Link::place_of_array() const {
  const Traffic& traffic = setup_.traffic;
  if (traffic.route == Route::ring) return std::nullopt;
  if (run_.has_failed()) return 0;
  const uintptr_t address = address_of(traffic.sends ? traffic.src : traffic.dst);
  if (traffic.route == Route::read) return static_cast<int64_t>(address);
  const std::shared_ptr<Window> window = Window::holding(address);
  if (!window || window->id().token != setup_.leader.window.token) return std::nullopt;
  const auto place = static_cast<int64_t>(address - reinterpret_cast<uintptr_t>(window->data()));
  if ((place - setup_.leader.window_offset) % setup_.leader.element_bytes != 0) return std::nullopt;
  return place;
}

void Link::lead() {
  Slot& slot = slot_of(done_);
  slot.offer.place = array_place_.value_or(setup_.slots.offset + done_ % kSlots * setup_.slot_bytes);
  slot.offer.is_whole = array_place_.has_value();
  slot.piece = cursor_;
  traffic().pieces.skip(cursor_);
  ++done_;
  slot.offer.has_failed = !run_.unless_failed([&] {
    if (traffic().sends && !array_place_) pack(slot.piece, {setup_.slots.buffer, slot.offer.place});
  });
  run_.post(slot.replying, reply_in(slot, Message::Kind::receive));
  run_.post(slot.offering, offer_in(slot, Message::Kind::send));
}

void Link::settle(const Slot& slot) {
  if (traffic().sends) return;
  if (!slot.is_taken) run_.note_failed(traffic().peer);
  run_.unless_failed([&] {
    if (!array_place_) traffic().unpack(slot.piece, {setup_.slots.buffer, slot.offer.place});
  });
}

void Link::expect_offers(int64_t count) {
  for (; expected_ < std::min(count, offers_); ++expected_)
    run_.post(slot_of(expected_).offering, offer_in(slot_of(expected_), Message::Kind::receive));
}

void Link::follow() {
  Slot& slot = slot_of(done_);
  if (!slot.offer.is_whole) offers_ = traffic().pieces.count();
  if (slot.offer.has_failed && !traffic().sends) run_.note_failed(traffic().peer);
  if (!slot.offer.has_failed) slot.offer.is_whole ? take_array(slot.offer.place) : take_piece(slot);
  slot.is_taken = !run_.has_failed();
  run_.post(slot.replying, reply_in(slot, Message::Kind::send));
  settled_ = ++done_;
  traffic().pieces.skip(cursor_);
  expect_offers(done_ + kSlots);
}

void Link::take_piece(const Slot& slot) {
  const Place place{setup_.slots.buffer, slot.offer.place};
  run_.unless_failed([&] { traffic().sends ? pack(cursor_, place) : traffic().unpack(cursor_, place); });
}

void Link::take_array(int64_t place) {
  if (!setup_.gate.enter()) {
    if (!traffic().sends) run_.note_lost(traffic().peer);
    return;
  }
  run_.unless_failed([&] {
    if (traffic().route == Route::read) return read_array(static_cast<uintptr_t>(place));
    (traffic().sends ? traffic().dst : traffic().src).view.offset = place / setup_.leader.element_bytes;
    for (const Pieces::Cut& cut : traffic().pieces.cuts()) traffic().copy(whole(cut.region));
  });
  setup_.gate.leave();
}

void Link::read_array(uintptr_t address) const {
  const Traffic& traffic = setup_.traffic;
  const Indices strides = traffic.src.strides();
  auto* buffer = reinterpret_cast<std::byte*>(futhark_rt_buffer_handle(setup_.slots.buffer));
  for (Pieces::Cursor cursor; !traffic.pieces.ends_at(cursor);)
    traffic.pieces.next(cursor, [&](const Tile& tile, int64_t) {
      const size_t dimensions = traffic.order.run_dimensions(tile.shape, strides);
      const int64_t run_bytes = traffic.order.run_elements(tile.shape, dimensions) * traffic.element_bytes();
      RunReader reader(setup_.process, buffer);
      traffic.order.for_each_run(tile.src_start, tile.shape, strides, dimensions, [&](int64_t offset) {
        reader.add(address + static_cast<uintptr_t>(offset * traffic.element_bytes()),
                   static_cast<size_t>(run_bytes));
      });
      reader.finish();
      traffic.unpack(tile, setup_.slots);
    });
}

void Link::pack(const Pieces::Cursor& piece, const Place& place) const {
  setup_.traffic.pack(piece, place, setup_.slot_bytes >= kStreamedSlotBytes);
}

}  // namespace futhark_rt::mpi
