// The arrays that a run works on: the planned ones, or others like them.
#pragma once

#include <memory>

#include "mpi/request.hpp"

namespace futhark_rt::mpi {

class Operands {
 public:
  Operands() = default;
  // Allocates a copy of the source for the runs to read, if the destination would write over it.
  explicit Operands(Request planned);

  // For the next run. Null stands for the planned array. Throws unless the others, which must be valid views,
  // are laid out like those. `spare_bytes` are what the memory limit has left.
  void choose(const futhark_rt_view* dst, const futhark_rt_view* src, int64_t spare_bytes);
  // Fills the copy of the source, if the run needs one.
  void prepare() const;

  // Its source is the copy, if there is one.
  const Request& current() const { return current_; }
  int64_t planned_copy_bytes() const { return planned_copy_ ? bytes_of(planned_copy_->view) : 0; }

 private:
  void choose_unplanned_copy(int64_t spare_bytes);
  futhark_rt_buffer* allocate_copy(int64_t bytes);

  Request planned_;
  Request current_;
  // The planned buffers may be gone by the time that a run uses others.
  bool dst_is_on_device_ = false;
  bool src_is_on_device_ = false;
  std::optional<Array> planned_copy_;
  std::shared_ptr<futhark_rt_buffer> copy_buffer_;
  std::optional<std::pair<Array, Array>> copy_and_source_;
};

}  // namespace futhark_rt::mpi
