// The route `message`: all that a rank sends by it, or all that it receives.
//
// A rank takes its peers in turn, sending to rank + 1, rank + 2, ... and receiving from rank - 1, rank - 2,
// ..., so no peer has every rank turn to it at once. Several pieces are under way, in a buffer that all peers
// share and that stays in the cache. That cannot deadlock: of all unfinished pieces, one that is first in
// this order is first at both its ends.
//
// Where the source has long runs, each may be a message of its own and nothing is packed. The sender then
// waits for a request, which says that the receives are posted. So MPI never has to hold early data, and a
// rank that gives up leaves no send behind that would read its array later.
#pragma once

#include <list>
#include <map>

#include "mpi/run_state.hpp"
#include "mpi/traffic.hpp"
#include "mpi/way_trial.hpp"

namespace futhark_rt::mpi {

struct Consignment {
  Traffic traffic;
  bool is_from_device;
  bool goes_in_runs;
  bool is_on_trial;  // so that `goes_in_runs` changes from run to run, until the receiver's verdict
  Message verdict{};

  bool is_requested() const { return goes_in_runs || is_from_device; }
};

struct MessengerSetup {
  // Enough for the 26 neighbours of a halo. More would only lengthen the queues that MPI searches.
  static constexpr size_t kMaxPieces = 64;

  std::vector<Consignment> consignments;
  futhark_rt_buffer* packed = nullptr;  // in the array's own space
  futhark_rt_buffer* sent = nullptr;    // the same, or pinned memory if MPI cannot reach the device
  int64_t buffer_bytes = 0;
  int in_place_mode = 0;  // as futhark_rt_optimisation_mode()'s
};

class Messenger {
 public:
  Messenger(RunState& run, MessengerSetup setup) : run_(run), setup_(std::move(setup)) {}
  Messenger(const Messenger&) = delete;

  std::vector<Consignment>& consignments() { return setup_.consignments; }
  bool is_pinned() const { return setup_.sent != setup_.packed; }
  // Begins as many pieces as there is room for.
  void start(Way way);
  // Does a step that needs no waiting, and says whether there was one.
  bool advance();
  bool is_finished() const;

 private:
  // A piece that is under way.
  struct Parcel {
    const Consignment* consignment;
    Pieces::Cursor piece;
    int64_t bytes;
    std::optional<int64_t> offset;  // in the buffer, unless MPI works on the array itself
    bool is_posted = false;
    Message request{};
    std::vector<Message> messages{};

    bool is_idle() const;
  };

  bool begin_piece();
  bool needs_buffer(const Consignment& consignment, Pieces::Cursor piece) const;
  std::optional<int64_t> reserve(int64_t bytes, int64_t element_bytes);
  void pack(const Parcel& parcel);
  void post(Parcel& parcel);
  void finish(const Parcel& parcel);
  void copy_staged(futhark_rt_buffer* dst, futhark_rt_buffer* src, const Parcel& parcel) const;

  RunState& run_;
  MessengerSetup setup_;
  bool receives_in_place_ = false;
  size_t next_ = 0;  // with `cursor_`, the first piece that has not been begun
  Pieces::Cursor cursor_;
  std::list<Parcel> parcels_;
  int64_t bytes_under_way_ = 0;
  std::map<int64_t, int64_t> reserved_;  // the start and the end of each part of the buffer that is in use
};

}  // namespace futhark_rt::mpi
