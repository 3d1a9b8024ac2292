// The elements that one rank supplies to another, and the copies that pack, unpack or place their tiles.
#pragma once

#include "mpi/directory.hpp"

namespace futhark_rt::mpi {

inline constexpr int64_t kCacheLineBytes = 64;

// Where a packed piece lies.
struct Place {
  futhark_rt_buffer* buffer = nullptr;
  int64_t offset = 0;  // in bytes, and a whole number of elements
};

struct Traffic {
  futhark_rt_context* context;
  int peer;
  bool sends;
  Route route;
  // This rank's side is set anew for each run. The peer's has a buffer only if its window is mapped.
  Array dst;
  Array src;
  PackingOrder order;
  Pieces pieces{};
  std::optional<std::vector<Field>> dst_fields{};
  bool streams = false;  // writes the destination past the cache

  // Pieces travel in the narrower of the two types, unless the kernel packs them.
  const Array& travelling() const {
    return route != Route::read && dst.view.element_bytes < src.view.element_bytes ? dst : src;
  }
  int64_t element_bytes() const { return travelling().view.element_bytes; }

  void pack(Pieces::Cursor piece, const Place& into, bool streaming) const;
  void unpack(Pieces::Cursor piece, const Place& from) const;
  void unpack(const Tile& tile, const Place& from) const;
  void copy(const Tile& tile) const;
  // Whether both arrays have every element of the tile at the same address.
  bool is_in_place(const Tile& tile) const;

 private:
  Array packed(const Tile& tile, const Place& place) const;
  void write(const Tile& tile, const Array& from) const;
};

}  // namespace futhark_rt::mpi
