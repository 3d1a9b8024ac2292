#include "mpi/traffic.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "mpi/agreement.hpp"

namespace futhark_rt::mpi {
namespace {

constexpr int64_t kStreamedRunBytes = 256;

Array tile_of(Array array, const Point& start, const Point& shape) {
  for (size_t dim = 0; dim < static_cast<size_t>(array.view.rank); ++dim) {
    array.view.offset += start[dim] * array.view.strides[dim];
    array.view.shape[dim] = shape[dim];
  }
  return array;
}

// As an array of bytes, with one more dimension.
Array field_of(Array array, const Field& field) {
  futhark_rt_view& view = array.view;
  const int64_t element_bytes = std::exchange(view.element_bytes, 1);
  view.offset = view.offset * element_bytes + field.offset;
  for (int dim = 0; dim < view.rank; ++dim) view.strides[dim] *= element_bytes;
  view.shape[view.rank] = field.bytes;
  view.strides[view.rank++] = 1;
  return array;
}

// Streaming pays only if most cache lines are written whole: runs are long, or start and end with lines.
bool fills_cache_lines(const Array& array) {
  const futhark_rt_view& view = array.view;
  int64_t run = 1;
  for (int dim = view.rank - 1; dim >= 0; --dim) {
    if (view.shape[dim] == 1 || std::abs(view.strides[dim]) != run) continue;
    run *= view.shape[dim];
    dim = view.rank;
  }
  if (run * view.element_bytes >= kStreamedRunBytes) return true;
  int64_t step = run;
  for (int dim = 0; dim < view.rank; ++dim)
    if (view.shape[dim] > 1 && std::abs(view.strides[dim]) >= run) step = std::gcd(step, view.strides[dim]);
  return address_of(array) % kCacheLineBytes == 0 && step * view.element_bytes % kCacheLineBytes == 0;
}

}  // namespace

void Traffic::pack(Pieces::Cursor piece, const Place& into, bool streaming) const {
  pieces.next(piece, [&](const Tile& tile, int64_t before) {
    copy_array(context, packed(tile, {into.buffer, into.offset + before * element_bytes()}),
               tile_of(src, tile.src_start, tile.shape), streaming);
  });
}

void Traffic::unpack(Pieces::Cursor piece, const Place& from) const {
  pieces.next(piece, [&](const Tile& tile, int64_t before) {
    unpack(tile, {from.buffer, from.offset + before * element_bytes()});
  });
}

void Traffic::unpack(const Tile& tile, const Place& from) const { write(tile, packed(tile, from)); }

void Traffic::copy(const Tile& tile) const { write(tile, tile_of(src, tile.src_start, tile.shape)); }

bool Traffic::is_in_place(const Tile& tile) const {
  if (dst.type != src.type || is_on_device(dst) != is_on_device(src)) return false;
  int64_t distance = 0;
  for (size_t dim = 0; dim < order.dimensions(); ++dim) {
    if (tile.shape[dim] > 1 && dst.view.strides[dim] != src.view.strides[dim]) return false;
    distance += tile.dst_start[dim] * dst.view.strides[dim] - tile.src_start[dim] * src.view.strides[dim];
  }
  return address_of(dst) + static_cast<uintptr_t>(distance * dst.view.element_bytes) == address_of(src);
}

Array Traffic::packed(const Tile& tile, const Place& place) const {
  Array array = travelling();
  array.view.buffer = place.buffer;
  array.view.offset = place.offset / array.view.element_bytes;
  std::copy_n(tile.shape.begin(), array.view.rank, array.view.shape);
  std::copy_n(order.packed_strides(tile.shape).begin(), array.view.rank, array.view.strides);
  return array;
}

void Traffic::write(const Tile& tile, const Array& from) const {
  const Array to = tile_of(dst, tile.dst_start, tile.shape);
  if (!dst_fields) return copy_array(context, to, from, streams && fills_cache_lines(to));
  for (const Field& field : *dst_fields)
    copy_array(context, field_of(to, field), field_of(from, field), false);
}

}  // namespace futhark_rt::mpi
