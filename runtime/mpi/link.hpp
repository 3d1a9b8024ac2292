// One direction between two ranks, while a redistribution runs.
//
// One end leads: it makes a piece ready in a slot and posts a message, and the other end takes the piece. On
// the route `message` that message is the piece. On the others it only says where in the leader's memory to
// look, and the follower replies when it has finished there. There are two slots, so both ends work at once.
//
// A rank whose copy fails keeps to this order, and sends empty messages, so that its peers fail and do not
// hang.
#pragma once

#include "mpi/agreement.hpp"
#include "mpi/directory.hpp"

namespace futhark_rt::mpi {

inline constexpr int64_t kSlots = 2;
inline constexpr int64_t kCacheLineBytes = 64;

// What the links of a plan have in common.
struct RunState {
  futhark_rt_context* context;
  Transport* transport;
  Failure failure{};  // the first of this run

  void fail(const Failure& another) {
    if (failure.status == FUTHARK_RT_OK) failure = another;
  }
};

// Where a link's pieces lie while they are packed.
struct Staging {
  futhark_rt_buffer* packed = nullptr;  // in the array's own space
  futhark_rt_buffer* sent = nullptr;    // the same, or pinned memory if MPI cannot reach the device
  int64_t offset = 0;                   // in bytes, in both
  int64_t slot_bytes = 0;
};

struct LinkSetup {
  int peer;
  bool sends;
  Route route;
  // On the routes that pack, the peer's side has no buffer.
  Array dst;
  Array src;
  Pieces pieces{};
  bool streams = false;  // writes the destination past the cache
  Staging staging{};
  std::optional<PeerArray> peer_src{};  // at the receiver's end of the route `read`

  bool packs() const { return route == Route::message || route == Route::ring; }
  // Pieces travel in the narrower of the two types, unless the kernel packs them.
  const Array& travelling() const {
    return route != Route::read && dst.view.element_bytes < src.view.element_bytes ? dst : src;
  }
  // A peer's memory is read in many pieces, and all of them on one offer.
  int64_t offers() const { return route == Route::read ? 1 : pieces.count(); }
};

class Link {
 public:
  Link(RunState& run, LinkSetup setup);
  Link(const Link&) = delete;

  const LinkSetup& setup() const { return setup_; }
  bool leads() const { return setup_.sends != (setup_.route == Route::push); }
  // Posts the first receives, or the first pieces.
  void start();
  // Does a step that needs no waiting, and says whether there was one.
  bool advance();
  bool is_finished() const;

 private:
  struct Slot {
    Message offer;
    Message reply;
    int64_t offset = 0;  // of the piece, in bytes; the offer, unless the piece itself is
    char reply_byte = 0;

    bool is_idle() const { return !offer.in_flight && !reply.in_flight; }
  };

  int tag(bool is_reply) const { return (setup_.route == Route::push ? 2 : 0) + (is_reply ? 1 : 0); }
  Slot& slot_of(int64_t piece) { return slots_[static_cast<size_t>(piece % kSlots)]; }
  Message offer_in(Slot& slot, int64_t piece) const;

  void lead();
  void expect(int64_t piece);
  void follow();
  template <class Work>
  bool unless_failed(const Work& work);
  void note_failed_peer();

  void write(const Tile& tile, const Array& src) const;
  void take(const Slot& slot);
  void copy_directly();
  void read_peer();
  int64_t pack(int64_t offset);
  void unpack(int64_t offset, int64_t bytes);
  Array packed(const Tile& tile, int64_t offset) const;
  void copy_staged(futhark_rt_buffer* dst, futhark_rt_buffer* src, int64_t offset, int64_t bytes) const;

  RunState& run_;
  LinkSetup setup_;
  std::vector<size_t> innermost_first_;  // the source's dimensions
  std::array<Slot, kSlots> slots_;
  int64_t done_ = 0;     // offers that this end has worked on
  int64_t settled_ = 0;  // of a leader's, those whose slot is free again
};

}  // namespace futhark_rt::mpi
