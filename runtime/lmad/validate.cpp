#include "lmad/validate.hpp"

#include <fmt/format.h>

#include <stdexcept>

namespace futhark_rt::lmad {
namespace {

[[noreturn]] void refuse(std::string_view argument, std::string_view cause) {
  throw std::invalid_argument(fmt::format("{}: {}", argument, cause));
}

}  // namespace

void check_rank(std::string_view argument, int rank) {
  if (rank < 0 || rank > kMaxRank)
    refuse(argument, fmt::format("rank {} is outside 0 to {}", rank, kMaxRank));
}

int64_t check_shape(std::string_view argument, int64_t element_bytes, Extents shape) {
  if (element_bytes <= 0) refuse(argument, fmt::format("element size {} is not positive", element_bytes));
  for (size_t i = 0; i < shape.size(); ++i)
    if (shape[i] < 0) refuse(argument, fmt::format("shape[{}] is negative ({})", i, shape[i]));
  if (std::find(shape.begin(), shape.end(), 0) != shape.end()) return 0;
  int64_t bytes = element_bytes;
  for (const int64_t extent : shape)
    if (__builtin_mul_overflow(bytes, extent, &bytes)) refuse(argument, "the size of its shape overflows");
  return bytes;
}

void check_bounds(std::string_view argument, int64_t element_bytes, Extents shape, Lmad view,
                  int64_t buffer_bytes) {
  if (check_shape(argument, element_bytes, shape) == 0) return;
  int64_t first = view.offset;
  int64_t last = view.offset;
  bool overflow = false;
  for (size_t i = 0; i < shape.size(); ++i) {
    int64_t reach = 0;
    overflow |= __builtin_mul_overflow(shape[i] - 1, view.strides[i], &reach);
    int64_t& end = reach < 0 ? first : last;
    overflow |= __builtin_add_overflow(end, reach, &end);
  }
  if (overflow) refuse(argument, "its offset and strides overflow");
  if (first < 0 || last >= buffer_bytes / element_bytes)
    refuse(argument, fmt::format("elements {} to {} reach outside its buffer of {} elements", first, last,
                                 buffer_bytes / element_bytes));
}

void check_no_self_overlap(std::string_view argument, const Layout& layout) {
  int64_t covered = layout.element;
  for (const Dim& dim : layout.dims) {
    if (dim.dst < covered) refuse(argument, "its strides do not nest, so it may overlap itself");
    covered += (dim.extent - 1) * dim.dst;
  }
}

}  // namespace futhark_rt::lmad
