// The geometry of a redistribution: which elements two boxes have in common, and how they are cut into
// pieces. The sender and the receiver each work this out alone, and get the same answer.
#pragma once

#include <futhark_rt/futhark_rt.h>

#include <array>
#include <span>
#include <vector>

namespace futhark_rt::mpi {

// Origins, extents and periods stay within this, so that sums of a few cannot overflow.
inline constexpr int64_t kMaxIndex = int64_t{1} << 60;

using Indices = std::span<const int64_t>;
using Point = std::array<int64_t, FUTHARK_RT_MAX_RANK>;

// One rank's view, placed in the global array.
struct Box {
  Indices origin;
  Indices shape;
  Indices strides;
};

// Elements that a source supplies to a destination. Each start counts from the origin of its own box.
struct Region {
  std::vector<int64_t> dst_start;
  std::vector<int64_t> src_start;
  std::vector<int64_t> shape;
};

// The source repeats with the periods, and each repetition that meets the destination gives one region.
int64_t count_regions(const Box& dst, const Box& src, Indices periods);  // at most kMaxIndex
std::vector<Region> find_regions(const Box& dst, const Box& src, Indices periods);

// The dimensions in the order of their strides, which is how a tile is packed.
std::vector<size_t> innermost_first(Indices strides);

// Halves the dimension that is outermost on both sides until the tile fits. The runs of both sides stay long,
// even if they lie along different dimensions.
std::vector<int64_t> tile_shape_for(std::vector<int64_t> shape, Indices dst_strides, Indices src_strides,
                                    int64_t max_elements);

// Part of a region.
struct Tile {
  Point dst_start;
  Point src_start;
  Point shape;
  int64_t elements;
};

// Walks through regions a piece at a time. A piece holds one tile of a large region, or several small
// regions.
class Pieces {
 public:
  Pieces() = default;
  Pieces(std::vector<Region> regions, Indices dst_strides, Indices src_strides, int64_t max_elements);

  int64_t count() const { return count_; }
  int64_t elements() const { return elements_; }
  int64_t largest() const { return largest_; }

  void rewind() { region_ = 0, tile_ = 0; }

  // Calls visit(tile, elements before it in the piece) for the next piece, and returns its elements.
  template <class Visit>
  int64_t next(const Visit& visit) {
    int64_t filled = 0;
    for (Tile tile; take(tile, max_elements_ - filled); filled += tile.elements) visit(tile, filled);
    return filled;
  }

 private:
  struct Cut {
    Region region;
    std::vector<int64_t> tile_shape;
  };

  bool take(Tile& tile, int64_t room);

  std::vector<Cut> cuts_;
  int64_t max_elements_ = 0;
  int64_t count_ = 0;
  int64_t elements_ = 0;
  int64_t largest_ = 0;
  size_t region_ = 0;
  int64_t tile_ = 0;
};

}  // namespace futhark_rt::mpi
