#include "mpi/request.hpp"

#include <futhark_rt/extension.h>

#include <algorithm>
#include <numeric>

#include "mpi/agreement.hpp"

namespace futhark_rt::mpi {
namespace {

constexpr int64_t kDefaultMemoryLimit = 64 << 20;

// In the order of futhark_rt_type.
constexpr std::array kTypeNames{"bool", "i8",  "i16", "i32",  "i64", "u8", "u16",
                                "u32",  "u64", "f16", "bf16", "f32", "f64"};

void check_plan(futhark_rt_context* context, const futhark_rt_view& dst, const futhark_rt_view& src) {
  futhark_rt_plan* plan = nullptr;
  detail::check(context, futhark_rt_plan_new(context, &dst, &src, &plan));
  futhark_rt_plan_free(plan);
}

void check_part(std::string_view name, LocalPart& part) {
  const auto& [view, type] = part.array;
  if (std::ssize(part.origin) != view.rank)
    refuse("{0}_origin has {1} entries, and {0} has {2} dimensions", name, part.origin.size(), view.rank);
  for (size_t dim = 0; dim < part.origin.size(); ++dim)
    if (part.origin[dim] < -kMaxIndex || part.origin[dim] > kMaxIndex || view.shape[dim] > kMaxIndex)
      refuse("{}: its origin or extent in dimension {} is beyond 2^60", name, dim);
  if (type == kRawBytes) {
    if (part.type_name.empty()) part.type_name = fmt::format("{} raw bytes", view.element_bytes);
    return;
  }
  if (futhark_rt_type_bytes(type) == 0)
    refuse("{}_type: {} is not a futhark_rt_type", name, static_cast<int>(type));
  if (part.type_name.empty()) part.type_name = kTypeNames[type - FUTHARK_RT_BOOL];
  if (futhark_rt_type_bytes(type) != view.element_bytes)
    refuse("{}: its elements have {} bytes, and {} has {}", name, view.element_bytes, part.type_name,
           futhark_rt_type_bytes(type));
}

void check_periods(Request& request, size_t dimensions) {
  const std::vector<int64_t>& periods =
      request.periods ? *request.periods : request.periods.emplace(dimensions);
  if (periods.size() != dimensions)
    refuse("periods has {} entries, and the arrays have {} dimensions", periods.size(), dimensions);
  for (size_t dim = 0; dim < dimensions; ++dim)
    if (periods[dim] < 0 || periods[dim] > kMaxIndex)
      refuse("periods[{}] is {}, outside 0 to 2^60", dim, periods[dim]);
  if (request.src && count_regions(request.src->box(), request.src->box(), periods) > 1)
    refuse("src is longer than a period, so it overlaps itself");
}

// Products of an index and a stride may pass 64 bits.
using Wide = __int128_t;

Wide first_element(const futhark_rt_view& view) {
  return futhark_rt_buffer_handle(view.buffer) + Wide{view.offset} * view.element_bytes;
}

std::pair<Wide, Wide> byte_range(const futhark_rt_view& view) {
  Wide begin = first_element(view);
  Wide end = begin + view.element_bytes;
  for (int dim = 0; dim < view.rank; ++dim) {
    if (view.shape[dim] == 0) return {0, 0};
    (view.strides[dim] < 0 ? begin : end) +=
        Wide{view.shape[dim] - 1} * view.strides[dim] * view.element_bytes;
  }
  return {begin, end};
}

// Whether both views are slices of one array, in which the source starts `shift` indices after the
// destination. An element that they share is then one that the rank supplies to itself, and is never written.
bool are_slices_of_one_array(const futhark_rt_view& dst, const futhark_rt_view& src, const Point& shift) {
  Wide distance = 0;
  std::vector<std::pair<Wide, Wide>> strides_and_extents;
  for (size_t dim = 0; dim < static_cast<size_t>(dst.rank); ++dim) {
    if (dst.shape[dim] > 1 && src.shape[dim] > 1 && dst.strides[dim] != src.strides[dim]) return false;
    const Wide stride = dst.shape[dim] > 1 ? dst.strides[dim] : src.strides[dim];
    const Wide extent =
        std::max(dst.shape[dim], shift[dim] + src.shape[dim]) - std::min<int64_t>(0, shift[dim]);
    if (extent == 1) continue;
    if (stride * extent > kMaxIndex || stride * extent < -kMaxIndex) return false;
    distance += shift[dim] * stride;
    strides_and_extents.emplace_back(stride < 0 ? -stride : stride, extent);
  }
  std::sort(strides_and_extents.begin(), strides_and_extents.end());
  Wide covered = 1;
  for (const auto& [stride, extent] : strides_and_extents) {
    if (stride < covered) return false;
    covered += (extent - 1) * stride;
  }
  return first_element(src) - first_element(dst) == distance * dst.element_bytes;
}

}  // namespace

// The runtime checks a view as part of a copy. A source's copy goes to a stand-in, and is never run.
void check_source_view(futhark_rt_context* context, const futhark_rt_view& src) {
  constexpr size_t kAnySize = size_t{1} << 56;
  futhark_rt_buffer* stand_in = nullptr;
  detail::check(context, futhark_rt_buffer_wrap(context, FUTHARK_RT_HOST, 1, kAnySize, &stand_in));
  const std::shared_ptr<futhark_rt_buffer> owner(stand_in, futhark_rt_buffer_free);
  futhark_rt_view dense{};
  dense.struct_size = sizeof dense;
  if (futhark_rt_view_dense(&dense, stand_in, src.element_bytes, src.rank, src.shape) != FUTHARK_RT_OK)
    refuse("src: {}", detail::take_message(context));
  check_plan(context, dense, src);
}

void check_destination_view(futhark_rt_context* context, const futhark_rt_view& dst) {
  check_plan(context, dst, dst);
}

void check_request(Request& request) {
  if (request.context == nullptr) refuse("context is a null pointer");
  device_info(request.context);
  if (request.memory_limit < 0) refuse("memory_limit is negative ({})", request.memory_limit);
  if (request.memory_limit == 0) request.memory_limit = kDefaultMemoryLimit;
  auto& dst = request.dst;
  auto& src = request.src;
  if (dst) {
    check_destination_view(request.context, dst->array.view);
    check_part("dst", *dst);
  }
  if (src) {
    check_source_view(request.context, src->array.view);
    check_part("src", *src);
  }
  if (dst && src && dst->origin.size() != src->origin.size())
    refuse("dst has {} dimensions, and src has {}", dst->origin.size(), src->origin.size());
  if (dst || src) return check_periods(request, (dst ? dst : src)->origin.size());
  request.periods.emplace();
}

bool writes_over_source(const Request& request) {
  if (!request.dst || !request.src) return false;
  const Array& dst = request.dst->array;
  const Array& src = request.src->array;
  if (is_on_device(dst) != is_on_device(src)) return false;
  const bool has_addresses = !is_on_device(dst) || device_info(request.context).cuda_ordinal >= 0;
  if (!has_addresses &&
      futhark_rt_buffer_handle(dst.view.buffer) != futhark_rt_buffer_handle(src.view.buffer))
    return false;
  const auto [dst_begin, dst_end] = byte_range(dst.view);
  const auto [src_begin, src_end] = byte_range(src.view);
  if (dst_end <= src_begin || src_end <= dst_begin) return false;
  if (dst.type != src.type || dst.view.element_bytes != src.view.element_bytes) return true;

  // The caller may have named the same place by indices that are whole periods apart.
  Point shift{};
  Point within_a_period{};
  for (size_t dim = 0; dim < request.periods->size(); ++dim) {
    const int64_t period = (*request.periods)[dim];
    shift[dim] = request.src->origin[dim] - request.dst->origin[dim];
    within_a_period[dim] = period == 0 ? shift[dim] : (shift[dim] % period + period) % period;
  }
  return !are_slices_of_one_array(dst.view, src.view, shift) &&
         !are_slices_of_one_array(dst.view, src.view, within_a_period);
}

futhark_rt_device_info device_info(futhark_rt_context* context) {
  futhark_rt_device_info info{};
  info.struct_size = sizeof info;
  detail::check(context, futhark_rt_peek_device_info(context, &info));
  return info;
}

bool is_on_device(const Array& array) {
  return futhark_rt_buffer_space(array.view.buffer) == FUTHARK_RT_DEVICE;
}

uintptr_t address_of(const Array& array) { return static_cast<uintptr_t>(first_element(array.view)); }

int64_t bytes_of(const futhark_rt_view& view) {
  if (std::count(view.shape, view.shape + view.rank, 0) > 0) return 0;
  return std::accumulate(view.shape, view.shape + view.rank, view.element_bytes, std::multiplies<>());
}

void copy_array(futhark_rt_context* context, const Array& dst, const Array& src, bool streaming) {
  detail::check(context, futhark_rt_copy_piece(context, &dst.view, dst.type, &src.view, src.type, streaming));
}

}  // namespace futhark_rt::mpi
