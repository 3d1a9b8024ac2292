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

// A tile is packed with its dimensions in the order of the source's strides. Some innermost dimensions of
// that order make a run, if an array has their elements side by side.
class PackingOrder {
 public:
  PackingOrder() = default;
  explicit PackingOrder(Indices src_strides);

  size_t dimensions() const { return innermost_first_.size(); }
  Point packed_strides(Indices shape) const;
  // The most dimensions that make a run in an array with these strides.
  size_t run_dimensions(Indices shape, Indices strides) const;
  int64_t run_elements(Indices shape, size_t run_dimensions) const;

  // Calls visit(offset of the run in the array, in elements) for each run of a tile.
  template <class Visit>
  void for_each_run(Indices start, Indices shape, Indices strides, size_t run_dimensions,
                    const Visit& visit) const {
    const auto outer = std::span(innermost_first_).subspan(run_dimensions);
    int64_t runs = 1;
    for (const size_t dim : outer) runs *= shape[dim];
    int64_t corner = 0;
    for (const size_t dim : innermost_first_) corner += start[dim] * strides[dim];
    for (int64_t run = 0; run < runs; ++run) {
      int64_t rest = run;
      int64_t offset = corner;
      for (const size_t dim : outer) {
        offset += rest % shape[dim] * strides[dim];
        rest /= shape[dim];
      }
      visit(offset);
    }
  }

 private:
  std::vector<size_t> innermost_first_;
};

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

Tile whole(const Region& region);

// Regions, cut into pieces. A piece holds one tile of a large region, or several small regions.
class Pieces {
 public:
  struct Cut {
    Region region;
    std::vector<int64_t> tile_shape;
  };
  // Where a piece starts.
  struct Cursor {
    size_t region = 0;
    int64_t tile = 0;
  };

  Pieces() = default;
  Pieces(std::vector<Region> regions, Indices dst_strides, Indices src_strides, int64_t max_elements);

  const std::vector<Cut>& cuts() const { return cuts_; }
  int64_t count() const { return count_; }
  int64_t elements() const { return elements_; }
  int64_t largest() const { return largest_; }
  bool ends_at(const Cursor& cursor) const { return cursor.region == cuts_.size(); }

  // Calls visit(tile, elements before it in the piece) for a piece, moves on, and returns its elements.
  template <class Visit>
  int64_t next(Cursor& cursor, const Visit& visit) const {
    int64_t filled = 0;
    for (Tile tile; take(cursor, tile, max_elements_ - filled); filled += tile.elements) visit(tile, filled);
    return filled;
  }
  int64_t skip(Cursor& cursor) const {
    return next(cursor, [](const Tile&, int64_t) {});
  }

 private:
  bool take(Cursor& cursor, Tile& tile, int64_t room) const;

  std::vector<Cut> cuts_;
  int64_t max_elements_ = 0;
  int64_t count_ = 0;
  int64_t elements_ = 0;
  int64_t largest_ = 0;
};

}  // namespace futhark_rt::mpi
