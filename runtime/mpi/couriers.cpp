#include "mpi/couriers.hpp"

#include <algorithm>
#include <thread>

namespace futhark_rt::mpi {
namespace {

std::string_view name_of(const Traffic& traffic, bool is_pinned) {
  switch (traffic.route) {
    case Route::own: return "copy";
    case Route::ring: return "shared buffer";
    case Route::read: return "reading";
    case Route::pull:
    case Route::push: return "window";
    case Route::message: break;
  }
  if (is_pinned) return "pinned messages";
  return is_on_device(traffic.sends ? traffic.src : traffic.dst) ? "device messages" : "messages";
}

}  // namespace

Couriers::Couriers(futhark_rt_context* context, Transport& transport, Routes routes)
    : run_{context, &transport},
      outgoing_memory_(std::move(routes.outgoing_memory)),
      own_(std::move(routes.own)),
      incoming_(run_, std::move(routes.incoming)),
      outgoing_(run_, std::move(routes.outgoing)) {
  for (LinkSetup& setup : routes.links)
    with_peers_.push_back(&links_.emplace_back(run_, std::move(setup)).traffic());
  for (Messenger* messenger : {&outgoing_, &incoming_})
    for (Consignment& consignment : messenger->consignments()) with_peers_.push_back(&consignment.traffic);
}

std::string Couriers::describe() const {
  std::string text;
  const auto add = [&](std::string_view direction, const Traffic& traffic, int64_t elements) {
    text += fmt::format("{} rank {}: {} bytes by {}\n", direction, traffic.peer,
                        elements * traffic.element_bytes(),
                        name_of(traffic, (traffic.sends ? outgoing_ : incoming_).is_pinned()));
  };
  if (own_) {
    int64_t elements = 0;
    for (const Pieces::Cut& cut : own_->pieces.cuts())
      if (const Tile tile = whole(cut.region); !own_->is_in_place(tile)) elements += tile.elements;
    if (elements > 0) add("within", *own_, elements);
  }
  for (const Traffic* traffic : with_peers_)
    add(traffic->sends ? "to" : "from", *traffic, traffic->pieces.elements());
  return text;
}

void Couriers::start(const Request& arrays, Way way) {
  for (Traffic* traffic : with_peers_)
    (traffic->sends ? traffic->src : traffic->dst) = (traffic->sends ? arrays.src : arrays.dst)->array;
  if (own_) {
    own_->dst = arrays.dst->array;
    own_->src = arrays.src->array;
  }
  own_cursor_ = {};
  partings_.advance();
  // Receives go first, so that MPI need not hold early messages in memory of its own.
  for (const bool leads : {false, true}) {
    (leads ? outgoing_ : incoming_).start(way);
    for (Link& link : links_)
      if (link.leads() == leads) link.start();
  }
}

bool Couriers::advance() {
  run_.transport->poll();
  partings_.advance();
  bool has_worked = outgoing_.advance();
  has_worked = incoming_.advance() || has_worked;
  for (Link& link : links_) has_worked = link.advance() || has_worked;
  // Peers may be waiting for those. The rank's own part fills the gaps.
  return has_worked || copy_own_piece();
}

bool Couriers::copy_own_piece() {
  bool has_copied = false;
  while (own_ && !has_copied && !own_->pieces.ends_at(own_cursor_))
    own_->pieces.next(own_cursor_, [&](const Tile& tile, int64_t) {
      if (run_.has_failed() || own_->is_in_place(tile)) return;
      has_copied = true;
      run_.unless_failed([&] { own_->copy(tile); });
    });
  return has_copied;
}

bool Couriers::are_finished() const {
  return (!own_ || own_->pieces.ends_at(own_cursor_)) && incoming_.is_finished() && outgoing_.is_finished() &&
         std::all_of(links_.begin(), links_.end(), std::mem_fn(&Link::is_finished)) &&
         partings_.are_settled();
}

void Couriers::part_from_all() {
  for (const Traffic* traffic : with_peers_) partings_.part_from(traffic->peer);
  for (; !partings_.are_settled(); std::this_thread::yield()) {
    run_.transport->poll();
    partings_.listen();
    partings_.advance();
  }
  for (const int peer : run_.lost_peers) partings_.forget_sends_to(peer);
}

}  // namespace futhark_rt::mpi
