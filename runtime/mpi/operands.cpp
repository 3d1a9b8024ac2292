#include "mpi/operands.hpp"

#include <futhark_rt/extension.h>

#include <algorithm>
#include <utility>

#include "mpi/agreement.hpp"

namespace futhark_rt::mpi {
namespace {

// A stride that is never taken may be anything, so only the buffer and the offset are replaced.
void replace(std::string_view name, std::optional<LocalPart>& part, bool on_device,
             const futhark_rt_view* other) {
  if (other == nullptr) return;
  if (!part) refuse("{0} is given, and the plan was made with no {0} on this rank", name);
  futhark_rt_view& planned = part->array.view;
  const Indices shape(other->shape, static_cast<size_t>(other->rank));
  const Indices strides(other->strides, shape.size());
  const Box box = part->box();
  if (!std::equal(shape.begin(), shape.end(), box.shape.begin(), box.shape.end()))
    refuse("{} has the shape ({}), and the plan was made for ({})", name, fmt::join(shape, ", "),
           fmt::join(box.shape, ", "));
  if (other->element_bytes != planned.element_bytes)
    refuse("{} has elements of {} bytes, and the plan was made for {}", name, other->element_bytes,
           planned.element_bytes);
  for (size_t dim = 0; dim < shape.size() && bytes_of(planned) > 0; ++dim)
    if (shape[dim] > 1 && strides[dim] != box.strides[dim])
      refuse("{} has strides of ({}) elements, and the plan was made for ({})", name,
             fmt::join(strides, ", "), fmt::join(box.strides, ", "));
  planned.buffer = other->buffer;
  planned.offset = other->offset;
  if (is_on_device(part->array) != on_device)
    refuse("{} is on the {}, and the plan was made for the {}", name, on_device ? "host" : "device",
           on_device ? "device" : "host");
}

[[noreturn]] void refuse_copy(int64_t bytes, int64_t memory_limit) {
  refuse(
      "dst shares memory with src, so src has to be copied first. Its {} bytes need a memory_limit above {}",
      bytes, memory_limit);
}

}  // namespace

Operands::Operands(Request planned)
    : planned_(std::move(planned)),
      dst_is_on_device_(planned_.dst && is_on_device(planned_.dst->array)),
      src_is_on_device_(planned_.src && is_on_device(planned_.src->array)) {
  if (writes_over_source(planned_)) {
    const Array& src = planned_.src->array;
    const int64_t bytes = bytes_of(src.view);
    if (bytes >= planned_.memory_limit) refuse_copy(bytes, planned_.memory_limit);
    planned_copy_ = src;
    detail::check(planned_.context,
                  futhark_rt_view_dense(&planned_copy_->view, allocate_copy(bytes), src.view.element_bytes,
                                        src.view.rank, src.view.shape));
  }
  choose(nullptr, nullptr, 0);
}

void Operands::choose(const futhark_rt_view* dst, const futhark_rt_view* src, int64_t spare_bytes) {
  current_ = planned_;
  copy_and_source_.reset();
  const bool is_planned = dst == nullptr && src == nullptr;
  if (!is_planned) {
    replace("dst", current_.dst, dst_is_on_device_, dst);
    replace("src", current_.src, src_is_on_device_, src);
  }
  if (planned_copy_) {
    copy_and_source_.emplace(*planned_copy_, std::exchange(current_.src->array, *planned_copy_));
  } else if (!is_planned && writes_over_source(current_)) {
    choose_unplanned_copy(spare_bytes);
  }
}

// The peers know the source's strides, so the copy keeps them, and has all from its lowest element to its
// highest.
void Operands::choose_unplanned_copy(int64_t spare_bytes) {
  futhark_rt_view& view = current_.src->array.view;
  int64_t below = 0;
  int64_t count = 1;
  for (int dim = 0; dim < view.rank; ++dim) {
    const int64_t reach = (view.shape[dim] - 1) * view.strides[dim];
    below += std::max<int64_t>(-reach, 0);
    count += std::abs(reach);
  }
  const int64_t bytes = count * view.element_bytes;
  if (bytes > spare_bytes) refuse_copy(bytes, planned_.memory_limit);
  futhark_rt_buffer* copy = copy_buffer_ ? copy_buffer_.get() : allocate_copy(bytes);
  const auto span_of = [&](futhark_rt_buffer* buffer, int64_t offset) {
    return Array{{sizeof view, buffer, view.element_bytes, offset, 1, {count}, {1}}, kRawBytes};
  };
  copy_and_source_.emplace(span_of(copy, 0), span_of(view.buffer, view.offset - below));
  view.buffer = copy;
  view.offset = below;
}

void Operands::prepare() const {
  if (copy_and_source_)
    copy_array(planned_.context, copy_and_source_->first, copy_and_source_->second, false);
}

futhark_rt_buffer* Operands::allocate_copy(int64_t bytes) {
  futhark_rt_buffer* buffer = nullptr;
  detail::check(
      planned_.context,
      futhark_rt_buffer_new(planned_.context, src_is_on_device_ ? FUTHARK_RT_DEVICE : FUTHARK_RT_HOST,
                            static_cast<size_t>(bytes), &buffer));
  copy_buffer_.reset(buffer, futhark_rt_buffer_free);
  return buffer;
}

}  // namespace futhark_rt::mpi
