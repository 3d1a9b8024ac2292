// One direction between two ranks that share memory, while a redistribution runs.
//
// One end leads: the receiver on the route `push`, and otherwise the sender. It offers the other end either
// its whole array, or a slot of its window for one packed piece after another. The follower copies, and then
// replies. There are two slots, so both ends work at once. The routes `pull` and `push` pack only in a run
// whose array is not in the window that the follower has mapped.
#pragma once

#include "mpi/run_state.hpp"
#include "mpi/traffic.hpp"

namespace futhark_rt::mpi {

inline constexpr int64_t kSlots = 2;

struct LinkSetup {
  Traffic traffic;
  Place slots{};  // on the route `read`, the receiver's one
  int64_t slot_bytes = 0;
  Gate gate{};          // the leader's
  PartEntry leader{};   // its array, as planned
  ProcessId process{};  // the leader's

  bool leads() const { return traffic.sends != (traffic.route == Route::push); }
};

class Link {
 public:
  Link(RunState& run, LinkSetup setup) : run_(run), setup_(std::move(setup)) {}
  Link(const Link&) = delete;

  Traffic& traffic() { return setup_.traffic; }
  bool leads() const { return setup_.leads(); }
  // Posts the first receives, or the first offers.
  void start();
  // Does a step that needs no waiting, and says whether there was one.
  bool advance();
  bool is_finished() const;

 private:
  struct Offer {
    int64_t place;  // of a piece in the slots, or of the array in its window or its process; in bytes
    bool is_whole;
    bool has_failed;
  };
  struct Slot {
    Offer offer{};
    bool is_taken = false;  // the reply
    Message offering;
    Message replying;
    Pieces::Cursor piece;

    bool is_idle() const { return !offering.in_flight && !replying.in_flight; }
  };

  Slot& slot_of(int64_t offer) { return slots_[static_cast<size_t>(offer % kSlots)]; }
  Message offer_in(Slot& slot, Message::Kind kind) const;
  Message reply_in(Slot& slot, Message::Kind kind) const;
  std::optional<int64_t> place_of_array() const;

  void lead();
  void settle(const Slot& slot);
  void expect_offers(int64_t count);
  void follow();
  void take_piece(const Slot& slot);
  void take_array(int64_t place);
  void read_array(uintptr_t address) const;
  void pack(const Pieces::Cursor& piece, const Place& place) const;

  RunState& run_;
  LinkSetup setup_;
  std::array<Slot, kSlots> slots_;
  std::optional<int64_t> array_place_;  // if the leader offers it whole in this run
  Pieces::Cursor cursor_;
  int64_t offers_ = 0;    // in this run; a follower learns it from the first
  int64_t expected_ = 0;  // of a follower's, those whose receive has been posted
  int64_t done_ = 0;      // those that this end has made or taken
  int64_t settled_ = 0;   // those that need no more work from it
};

}  // namespace futhark_rt::mpi
