// The steps from a Python object to a Tensor that the general way and the shortcuts share.
#pragma once

#include "dlpack.hpp"
#include "tensor.hpp"

namespace futhark_rt::python {

// Memory that lasts as long as a Python object does.
struct ObjectMemory : Memory {
  explicit ObjectMemory(nb::handle object, nb::handle carrier = {})
      : owner(nb::borrow(object)), capsule(nb::borrow(carrier)) {}
  void keep() override;
  void check() const override;

  nb::object owner;
  nb::object capsule;
  nb::object keeper;  // from _libraries.keep(), once that has been asked
};

// Throws for an array that is more than its values: one with a mask or a gradient, or one that is being
// traced.
void refuse_lossy(nb::handle object);

// Fills in everything but the memory, the stream and whether it is read-only.
void describe_dlpack(const dlpack::dltensor& source, Tensor& tensor);

// Takes a plain array of PyTorch or CuPy without running Python code, which would cost more than a small
// copy. It leaves anything unusual to the general way, and then returns false.
bool by_shortcut(nb::handle object, Tensor& tensor);

void bind_shortcuts(nb::module_& module);

}  // namespace futhark_rt::python
