// What every rank knows of every other while planning, and who therefore talks to whom. Each rank looks at
// each other rank once, so planning takes time in proportion to their number.
#pragma once

#include "mpi/peer_memory.hpp"
#include "mpi/request.hpp"
#include "mpi/transport.hpp"
#include "mpi/window.hpp"

namespace futhark_rt::mpi {

// A source or a destination, less its box.
struct PartEntry {
  bool exists;
  bool on_device;
  bool has_gaps;  // in its elements, so that only its own rank can write it
  futhark_rt_type type;
  int64_t element_bytes;
  std::array<char, 48> type_name;
  uintptr_t address;      // of its first element, if that is on the host
  WindowId window;        // if it lies in one
  int64_t window_offset;  // of its first element, in bytes
};

// A piece that is read stays in the cache until it has been unpacked.
inline constexpr int64_t kReadPieceBytes = 256 << 10;

struct RankEntry {
  uint64_t machine;  // a hash of its name; 0 if the rank shares no memory
  ProcessId process;
  int64_t shortest_read;  // of the runs, in bytes, that it reads from other processes; 0 if it reads none
  int runs_mode;          // futhark_rt_optimisation_mode() of sending runs unpacked
  int dimensions;
  PartEntry dst;
  PartEntry src;
};

enum class Route {
  own,      // within the rank
  message,  // sent by MPI
  ring,     // packed into the sender's window, and unpacked from there
  read,     // the kernel packs it, out of the sender's ordinary memory, for the receiver to unpack
  pull,     // the receiver copies straight out of the sender's window
  push,     // the sender copies straight into the receiver's window
};

// One direction between this rank and a peer.
struct Neighbour {
  int peer;
  bool is_receiver;  // the peer is
  Route route;
  std::vector<Region> regions;
};

class Directory {
 public:
  // `used_bytes` have been taken from the memory limit already.
  static RankEntry entry_of(const Request& request, std::string_view machine, int64_t used_bytes = 0);
  // The boxes and the periods. A rank that has no part pads them to the others' dimensions.
  static std::vector<int64_t> numbers_of(const Request& request, int dimensions);

  // Throws if the ranks disagree on dimensions or types. So does set_numbers(), on periods.
  explicit Directory(std::vector<RankEntry> entries);
  void set_numbers(std::vector<int64_t> of_all_ranks);

  int dimensions() const { return dimensions_; }
  const RankEntry& operator[](int rank) const { return entries_[static_cast<size_t>(rank)]; }
  Box dst_box(int rank) const { return box(rank, 0); }
  Box src_box(int rank) const { return box(rank, 3); }

  // In an order that starts after `rank`, so that the ranks do not all turn to the same peer first. The rank
  // is its own neighbour once. Throws if its source overlaps another.
  std::vector<Neighbour> neighbours_of(int rank) const;
  void read_no_process();
  void share_no_memory();

 private:
  Route route(int sender, int receiver, const std::vector<Region>& regions) const;
  bool is_worth_reading(int sender, int receiver, const std::vector<Region>& regions) const;
  Indices row(int rank, size_t index) const;
  Box box(int rank, size_t first_row) const;

  std::vector<RankEntry> entries_;
  std::vector<int64_t> numbers_;
  int dimensions_ = 0;
};

}  // namespace futhark_rt::mpi
