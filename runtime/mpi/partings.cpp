#include "mpi/partings.hpp"

#include <algorithm>

namespace futhark_rt::mpi {

void Partings::part_from(int peer) {
  if (!run_.lost_peers.insert(peer).second) return;
  partings_[peer].own_run = run_.number;
  const auto in_flight = run_.transport->in_flight();
  for (size_t index = 0; index < in_flight.size(); ++index) {
    const Message& message = *in_flight[index];
    if (message.peer == peer && message.kind == Message::Kind::receive && message.tag != Tag::farewell)
      run_.transport->cancel(index);
  }
}

void Partings::listen() {
  while (const std::optional<int> peer = run_.transport->probe(Tag::farewell)) {
    Parting& parting = partings_[*peer];
    parting.has_found_farewell = true;
    run_.post(parting.hearing,
              {Message::Kind::receive, *peer, Tag::farewell, &parting.peer_run, sizeof parting.peer_run});
  }
}

void Partings::advance() {
  for (auto& [peer, parting] : partings_) {
    const bool has_heard = parting.has_found_farewell && !parting.hearing.in_flight;
    if (has_heard && parting.peer_run <= run_.number) part_from(peer);
    if (!run_.lost_peers.contains(peer)) continue;
    if (!parting.has_told && !has_in_flight(peer, Message::Kind::receive)) {
      parting.has_told = true;
      run_.post(parting.telling,
                {Message::Kind::send, peer, Tag::farewell, &parting.own_run, sizeof parting.own_run});
    }
    if (has_heard) forget_sends_to(peer);
  }
}

bool Partings::are_settled() const {
  return std::all_of(run_.lost_peers.begin(), run_.lost_peers.end(), [&](int peer) {
    return partings_.at(peer).has_told && !has_in_flight(peer, Message::Kind::receive) &&
           !has_in_flight(peer, Message::Kind::borrowed_send);
  });
}

void Partings::forget_sends_to(int peer) {
  for (size_t index = run_.transport->in_flight().size(); index-- > 0;) {
    const Message& message = *run_.transport->in_flight()[index];
    if (message.peer != peer || message.kind == Message::Kind::receive) continue;
    has_left_sends_ = true;
    run_.transport->forget(index);
  }
}

bool Partings::has_in_flight(int peer, Message::Kind kind) const {
  const auto in_flight = run_.transport->in_flight();
  return std::any_of(in_flight.begin(), in_flight.end(),
                     [&](const Message* message) { return message->peer == peer && message->kind == kind; });
}

}  // namespace futhark_rt::mpi
