// Copies between tensors, on any devices. None of this needs the GIL.
#pragma once

#include "tensor.hpp"

namespace futhark_rt::python {

// A tensor as the C ABI takes it. Its strides must be whole multiples of `unit` bytes; if its elements are
// larger than that, they become one more dimension.
struct TensorView {
  TensorView(const Engine& engine, const Tensor& tensor, int64_t unit);

  Engine::Buffer buffer;
  futhark_rt_view view;
};

// The most bytes that the element size and every stride are multiples of.
int64_t unit_of(const Tensor& tensor);

// Whether the memory between the first and the last element of one has any of the other's.
bool may_overlap(const Tensor& a, const Tensor& b);

// Throws unless `src` can be copied to `dst`.
void check_copy(const Tensor& dst, const Tensor& src);

// On return the copy has finished, or the streams of both tensors are waiting for it.
void copy(const Tensor& dst, const Tensor& src);

// A row-major copy, which has finished on return.
Tensor dense_copy(const Tensor& src, const Element& element, const std::shared_ptr<Engine>& engine,
                  bool on_device);

// The context that can reach a tensor.
std::shared_ptr<Engine> engine_for(const Tensor& tensor);

}  // namespace futhark_rt::python
