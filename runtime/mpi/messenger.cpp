#include "mpi/messenger.hpp"

#include <algorithm>
#include <numeric>

namespace futhark_rt::mpi {
namespace {

// Bounds the pieces that need no buffer. It keeps a network of 400 Gbit/s busy for 80 microseconds.
constexpr int64_t kMaxBytesUnderWay = 4 << 20;

// How many of a tile's innermost dimensions one message holds.
size_t dimensions_per_message(const Consignment& consignment, const Tile& tile) {
  const Traffic& traffic = consignment.traffic;
  return consignment.goes_in_runs ? traffic.order.run_dimensions(tile.shape, traffic.src.strides())
                                  : traffic.order.dimensions();
}

}  // namespace

bool Messenger::Parcel::is_idle() const {
  return !request.in_flight &&
         std::none_of(messages.begin(), messages.end(), [](const Message& each) { return each.in_flight; });
}

void Messenger::start(Way way) {
  receives_in_place_ = setup_.in_place_mode == 0 ? way.in_place : setup_.in_place_mode > 0;
  for (Consignment& each : setup_.consignments) {
    if (!each.is_on_trial || run_.lost_peers.contains(each.traffic.peer)) continue;
    each.goes_in_runs = way.in_runs;
    each.is_on_trial = run_.number <= WayTrial::kRuns;
    if (!each.is_on_trial)
      run_.post(each.verdict,
                {each.traffic.sends ? Message::Kind::receive : Message::Kind::send, each.traffic.peer,
                 Tag::verdict, &each.goes_in_runs, sizeof each.goes_in_runs});
  }
  next_ = 0;
  cursor_ = {};
  while (begin_piece()) {
  }
}

bool Messenger::advance() {
  bool has_worked = false;
  const Consignment* unrequested = nullptr;  // a peer's pieces must go in order
  for (auto parcel = parcels_.begin(); parcel != parcels_.end(); ++parcel) {
    const Traffic& traffic = parcel->consignment->traffic;
    if (!parcel->is_posted && (parcel->request.in_flight || parcel->consignment == unrequested)) {
      unrequested = parcel->consignment;
    } else if (!parcel->is_posted && !run_.lost_peers.contains(traffic.peer)) {
      post(*parcel);
      has_worked = true;
    } else if (parcel->is_idle()) {
      finish(*parcel);
      parcels_.erase(parcel);
      begin_piece();
      return true;
    }
  }
  return begin_piece() || has_worked;
}

bool Messenger::is_finished() const {
  return next_ == setup_.consignments.size() && parcels_.empty() &&
         std::none_of(setup_.consignments.begin(), setup_.consignments.end(),
                      [](const Consignment& each) { return each.verdict.in_flight; });
}

bool Messenger::begin_piece() {
  if (next_ == setup_.consignments.size() || parcels_.size() == MessengerSetup::kMaxPieces) return false;
  const Consignment& consignment = setup_.consignments[next_];
  const Traffic& traffic = consignment.traffic;
  if (run_.lost_peers.contains(traffic.peer)) {
    if (!traffic.sends) run_.note_lost(traffic.peer);
    ++next_;
    cursor_ = {};
    return true;
  }
  if (traffic.sends && consignment.verdict.in_flight) return false;
  Pieces::Cursor after = cursor_;
  const int64_t bytes = traffic.pieces.skip(after) * traffic.element_bytes();
  std::optional<int64_t> offset;
  if (needs_buffer(consignment, cursor_)) {
    offset = reserve(bytes, traffic.element_bytes());
    if (!offset) return false;
  } else if (bytes_under_way_ >= kMaxBytesUnderWay) {
    return false;
  }
  Parcel& parcel = parcels_.emplace_back(Parcel{&consignment, cursor_, bytes, offset});
  bytes_under_way_ += bytes;
  cursor_ = traffic.pieces.ends_at(after) ? (++next_, Pieces::Cursor{}) : after;

  if (traffic.sends && offset) pack(parcel);
  if (!traffic.sends || !consignment.is_requested()) post(parcel);
  if (consignment.is_requested())
    run_.post(parcel.request, {traffic.sends ? Message::Kind::receive : Message::Kind::send, traffic.peer,
                               Tag::request, &parcel, 0});
  return true;
}

bool Messenger::needs_buffer(const Consignment& consignment, Pieces::Cursor piece) const {
  const Traffic& traffic = consignment.traffic;
  if (traffic.sends) return !consignment.goes_in_runs;
  if (!receives_in_place_ || run_.has_failed() || traffic.dst_fields || is_on_device(traffic.dst) ||
      traffic.travelling().type != traffic.dst.type)
    return true;
  bool is_scattered = false;
  traffic.pieces.next(piece, [&](const Tile& tile, int64_t before) {
    is_scattered = is_scattered || (before > 0 && !consignment.goes_in_runs) ||
                   traffic.order.run_dimensions(tile.shape, traffic.dst.strides()) <
                       dimensions_per_message(consignment, tile);
  });
  return is_scattered;
}

// The lowest gap, which is the likeliest to be in the cache.
std::optional<int64_t> Messenger::reserve(int64_t bytes, int64_t element_bytes) {
  const int64_t unit = std::lcm(element_bytes, kCacheLineBytes);
  int64_t offset = 0;
  for (const auto& [start, end] : reserved_) {
    if (offset + bytes <= start) break;
    offset = (end + unit - 1) / unit * unit;
  }
  if (offset + bytes > setup_.buffer_bytes) return std::nullopt;
  reserved_[offset] = offset + bytes;
  return offset;
}

void Messenger::pack(const Parcel& parcel) {
  const Traffic& traffic = parcel.consignment->traffic;
  run_.unless_failed([&] {
    traffic.pack(parcel.piece, {setup_.packed, *parcel.offset}, false);
    if (!is_on_device(traffic.src)) return;
    copy_staged(setup_.sent, setup_.packed, parcel);
    detail::check(run_.context, futhark_rt_sync(run_.context));
  });
}

// A rank that has failed sends empty messages.
void Messenger::post(Parcel& parcel) {
  const Consignment& consignment = *parcel.consignment;
  const Traffic& traffic = consignment.traffic;
  const bool is_empty = traffic.sends && run_.has_failed();
  const Message::Kind kind = !traffic.sends               ? Message::Kind::receive
                             : consignment.is_requested() ? Message::Kind::borrowed_send
                                                          : Message::Kind::send;
  const auto add = [&](uintptr_t address, int64_t bytes) {
    parcel.messages.push_back({kind, traffic.peer, Tag::piece,
                               is_empty ? &parcel : reinterpret_cast<void*>(address),
                               is_empty ? 0 : static_cast<int>(bytes)});
  };
  uintptr_t staged =
      futhark_rt_buffer_handle(setup_.sent) + static_cast<uintptr_t>(parcel.offset.value_or(0));
  if (parcel.offset && !consignment.goes_in_runs) {
    add(staged, parcel.bytes);
  } else {
    const Array& array = traffic.sends ? traffic.src : traffic.dst;
    const uintptr_t first = is_empty || parcel.offset ? 0 : address_of(array);
    Pieces::Cursor piece = parcel.piece;
    traffic.pieces.next(piece, [&](const Tile& tile, int64_t) {
      const size_t dimensions = dimensions_per_message(consignment, tile);
      const int64_t bytes = traffic.order.run_elements(tile.shape, dimensions) * traffic.element_bytes();
      const Point& start = traffic.sends ? tile.src_start : tile.dst_start;
      traffic.order.for_each_run(start, tile.shape, array.strides(), dimensions, [&](int64_t offset) {
        add(parcel.offset ? staged : first + static_cast<uintptr_t>(offset * traffic.element_bytes()), bytes);
        staged += static_cast<uintptr_t>(bytes);
      });
    });
  }
  parcel.is_posted = true;
  for (Message& message : parcel.messages) run_.transport->post(message);
}

void Messenger::finish(const Parcel& parcel) {
  const Traffic& traffic = parcel.consignment->traffic;
  bytes_under_way_ -= parcel.bytes;
  if (parcel.offset) reserved_.erase(*parcel.offset);
  if (traffic.sends) return;
  if (run_.lost_peers.contains(traffic.peer)) run_.note_lost(traffic.peer);
  for (const Message& message : parcel.messages)
    if (message.bytes == 0) run_.note_failed(traffic.peer);
  if (!parcel.offset) return;
  run_.unless_failed([&] {
    copy_staged(setup_.packed, setup_.sent, parcel);
    traffic.unpack(parcel.piece, {setup_.packed, *parcel.offset});
    // That part of the buffer is about to receive again.
    if (is_on_device(traffic.dst)) detail::check(run_.context, futhark_rt_sync(run_.context));
  });
}

void Messenger::copy_staged(futhark_rt_buffer* dst, futhark_rt_buffer* src, const Parcel& parcel) const {
  if (dst == src) return;
  const auto range_of = [&](futhark_rt_buffer* buffer) {
    return Array{{sizeof(futhark_rt_view), buffer, 1, *parcel.offset, 1, {parcel.bytes}, {1}}, kRawBytes};
  };
  copy_array(run_.context, range_of(dst), range_of(src), false);
}

}  // namespace futhark_rt::mpi
