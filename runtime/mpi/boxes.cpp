#include "mpi/boxes.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace futhark_rt::mpi {
namespace {

int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

// Along one dimension, the source meets the destination when moved by first, first + 1, ... periods.
struct Repeats {
  int64_t first;
  int64_t count;
};

Repeats repeats_along(const Box& dst, const Box& src, int64_t period, size_t dim) {
  if (dst.shape[dim] == 0 || src.shape[dim] == 0) return {0, 0};
  const int64_t least_move = dst.origin[dim] - (src.origin[dim] + src.shape[dim] - 1);
  const int64_t most_move = dst.origin[dim] + dst.shape[dim] - 1 - src.origin[dim];
  if (period == 0) return {0, least_move <= 0 && most_move >= 0 ? 1 : 0};
  const int64_t first = -floor_div(-least_move, period);
  return {first, floor_div(most_move, period) - first + 1};
}

int64_t product(Indices shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

}  // namespace

int64_t count_regions(const Box& dst, const Box& src, Indices periods) {
  int64_t count = 1;
  for (size_t dim = 0; dim < periods.size() && count > 0; ++dim)
    if (__builtin_mul_overflow(count, repeats_along(dst, src, periods[dim], dim).count, &count))
      count = kMaxIndex;
  return std::min(count, kMaxIndex);
}

std::vector<Region> find_regions(const Box& dst, const Box& src, Indices periods) {
  std::vector<Region> regions(static_cast<size_t>(count_regions(dst, src, periods)));
  for (int64_t index = 0; Region & region : regions) {
    int64_t rest = index++;
    for (size_t dim = 0; dim < periods.size(); ++dim) {
      const Repeats repeats = repeats_along(dst, src, periods[dim], dim);
      const int64_t moved = src.origin[dim] + (repeats.first + rest % repeats.count) * periods[dim];
      rest /= repeats.count;
      const int64_t begin = std::max(dst.origin[dim], moved);
      region.dst_start.push_back(begin - dst.origin[dim]);
      region.src_start.push_back(begin - moved);
      region.shape.push_back(std::min(dst.origin[dim] + dst.shape[dim], moved + src.shape[dim]) - begin);
    }
  }
  return regions;
}

PackingOrder::PackingOrder(Indices src_strides) : innermost_first_(src_strides.size()) {
  const auto stride = [&](size_t dim) { return std::abs(static_cast<double>(src_strides[dim])); };
  std::iota(innermost_first_.rbegin(), innermost_first_.rend(), 0);
  std::stable_sort(innermost_first_.begin(), innermost_first_.end(),
                   [&](size_t a, size_t b) { return stride(a) < stride(b); });
}

Point PackingOrder::packed_strides(Indices shape) const {
  Point strides{};
  int64_t stride = 1;
  for (const size_t dim : innermost_first_) {
    strides[dim] = stride;
    stride *= shape[dim];
  }
  return strides;
}

size_t PackingOrder::run_dimensions(Indices shape, Indices strides) const {
  int64_t elements = 1;
  size_t dimensions = 0;
  for (const size_t dim : innermost_first_) {
    if (shape[dim] > 1 && strides[dim] != elements) break;
    elements *= shape[dim];
    ++dimensions;
  }
  return dimensions;
}

int64_t PackingOrder::run_elements(Indices shape, size_t run_dimensions) const {
  int64_t elements = 1;
  for (const size_t dim : std::span(innermost_first_).first(run_dimensions)) elements *= shape[dim];
  return elements;
}

std::vector<int64_t> tile_shape_for(std::vector<int64_t> shape, Indices dst_strides, Indices src_strides,
                                    int64_t max_elements) {
  const auto reach = [&](size_t dim) {
    const double dst = std::abs(static_cast<double>(dst_strides[dim]));
    const double src = std::abs(static_cast<double>(src_strides[dim]));
    return shape[dim] == 1 ? -1 : static_cast<double>(shape[dim]) * (src == 0 ? dst : std::min(dst, src));
  };
  while (product(shape) > max_elements) {
    size_t widest = 0;
    for (size_t dim = 1; dim < shape.size(); ++dim)
      if (reach(dim) > reach(widest)) widest = dim;
    shape[widest] -= shape[widest] / 2;
  }
  return shape;
}

Tile whole(const Region& region) {
  Tile tile{};
  std::copy(region.dst_start.begin(), region.dst_start.end(), tile.dst_start.begin());
  std::copy(region.src_start.begin(), region.src_start.end(), tile.src_start.begin());
  std::copy(region.shape.begin(), region.shape.end(), tile.shape.begin());
  tile.elements = product(region.shape);
  return tile;
}

Pieces::Pieces(std::vector<Region> regions, Indices dst_strides, Indices src_strides, int64_t max_elements)
    : max_elements_(max_elements) {
  for (Region& region : regions) {
    std::vector<int64_t> tile_shape = tile_shape_for(region.shape, dst_strides, src_strides, max_elements);
    cuts_.push_back({std::move(region), std::move(tile_shape)});
  }
  for (Cursor cursor; !ends_at(cursor);) {
    const int64_t filled = skip(cursor);
    ++count_;
    elements_ += filled;
    largest_ = std::max(largest_, filled);
  }
}

bool Pieces::take(Cursor& cursor, Tile& tile, int64_t room) const {
  if (ends_at(cursor)) return false;
  const auto& [region, tile_shape] = cuts_[cursor.region];
  int64_t rest = cursor.tile;
  bool is_last = true;
  tile.elements = 1;
  for (size_t dim = tile_shape.size(); dim-- > 0;) {
    const int64_t tiles = (region.shape[dim] + tile_shape[dim] - 1) / tile_shape[dim];
    const int64_t start = rest % tiles * tile_shape[dim];
    is_last = is_last && rest % tiles == tiles - 1;
    rest /= tiles;
    tile.dst_start[dim] = region.dst_start[dim] + start;
    tile.src_start[dim] = region.src_start[dim] + start;
    tile.shape[dim] = std::min(tile_shape[dim], region.shape[dim] - start);
    tile.elements *= tile.shape[dim];
  }
  if (tile.elements > room) return false;
  cursor = is_last ? Cursor{cursor.region + 1, 0} : Cursor{cursor.region, cursor.tile + 1};
  return true;
}

}  // namespace futhark_rt::mpi
