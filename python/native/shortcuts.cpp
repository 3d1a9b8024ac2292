#include "borrow.hpp"

namespace futhark_rt::python {
namespace {

// Set by futhark_rt._libraries when it first meets each type, and kept for good.
struct Shortcuts {
  nb::handle torch_type;
  const dlpack::Exchange* torch_exchange = nullptr;
  nb::handle torch_forward_mode;  // the module
  nb::handle cupy_type;
  nb::handle cupy_stream_of;
} shortcuts;

nb::handle interned(const char* name) { return PyUnicode_InternFromString(name); }

struct ManagedMemory final : ObjectMemory {
  using ObjectMemory::ObjectMemory;
  ~ManagedMemory() override {
    if (managed != nullptr && managed->deleter != nullptr) managed->deleter(managed);
  }
  dlpack::Versioned* managed = nullptr;
};

bool from_torch(nb::handle object, Tensor& tensor) {
  static const nb::handle requires_grad = interned("requires_grad");
  static const nb::handle is_neg = interned("is_neg");
  if (nb::getattr(object, requires_grad).is(Py_True) || object.attr(is_neg)().is(Py_True)) return false;
  static const nb::handle level = interned("_current_level");
  if (nb::cast<int>(nb::getattr(shortcuts.torch_forward_mode, level)) >= 0)
    return false;  // it may have a tangent
  auto memory = std::make_shared<ManagedMemory>(object);
  if (shortcuts.torch_exchange->take(object.ptr(), &memory->managed) != 0) {
    PyErr_Clear();
    return false;
  }
  const dlpack::dltensor& source = memory->managed->tensor;
  if (source.dtype.code == static_cast<uint8_t>(nb::dlpack::dtype_code::Complex))
    return false;  // conjugated?
  describe_dlpack(source, tensor);
  if (tensor.on_device()) {
    void* stream = nullptr;
    if (shortcuts.torch_exchange->current_stream(Device::cuda, tensor.device.ordinal, &stream) != 0)
      throw nb::python_error();
    tensor.stream = std::max(reinterpret_cast<Stream>(stream), kDefaultStream);
  }
  tensor.memory = std::move(memory);
  return true;
}

bool from_cupy(nb::handle object, Tensor& tensor) {
  static const struct {
    nb::handle dtype = interned("dtype"), letter = interned("char"), isnative = interned("isnative"),
               itemsize = interned("itemsize"), shape = interned("shape"), strides = interned("strides"),
               data = interned("data"), ptr = interned("ptr"), device_id = interned("device_id");
  } names;
  const nb::object dtype = nb::getattr(object, names.dtype);
  const nb::str letter(nb::getattr(dtype, names.letter));
  const nb::tuple shape(nb::getattr(object, names.shape));
  const nb::tuple strides(nb::getattr(object, names.strides));
  const nb::object data = nb::getattr(object, names.data);
  const nb::object device = nb::getattr(data, names.device_id);
  if (std::string_view("?bhilqBHILQefd").find(letter.c_str()) == std::string_view::npos ||
      !nb::getattr(dtype, names.isnative).is(Py_True) || shape.size() > FUTHARK_RT_MAX_RANK ||
      nb::cast<int>(device) < 0)
    return false;
  tensor.data = nb::cast<futhark_rt_handle>(nb::getattr(data, names.ptr));
  tensor.element = Element::of_buffer(letter.c_str(), nb::cast<int64_t>(nb::getattr(dtype, names.itemsize)));
  tensor.device = {Device::cuda, nb::cast<int>(device)};
  tensor.rank = static_cast<int>(shape.size());
  for (size_t i = 0; i < shape.size(); ++i) {
    tensor.shape[i] = nb::cast<int64_t>(shape[i]);
    tensor.strides[i] = nb::cast<int64_t>(strides[i]);
  }
  const nb::object stream = shortcuts.cupy_stream_of(device);
  tensor.stream = std::max(nb::cast<Stream>(nb::getattr(stream, names.ptr)), kDefaultStream);
  tensor.memory = std::make_shared<ObjectMemory>(object);
  return true;
}

}  // namespace

bool by_shortcut(nb::handle object, Tensor& tensor) {
  const bool taken = (object.type().is(shortcuts.torch_type) && from_torch(object, tensor)) ||
                     (object.type().is(shortcuts.cupy_type) && from_cupy(object, tensor));
  if (taken) tensor.memory->exposed = true;
  return taken;
}

void bind_shortcuts(nb::module_& module) {
  module.def("add_torch_shortcut", [](nb::handle type, nb::handle capsule, nb::handle forward_mode) {
    if (PyCapsule_IsValid(capsule.ptr(), dlpack::Exchange::kCapsule) == 0) return;
    const auto* exchange =
        static_cast<const dlpack::Exchange*>(PyCapsule_GetPointer(capsule.ptr(), dlpack::Exchange::kCapsule));
    if (exchange->major != 1) return;
    shortcuts.torch_exchange = exchange;
    shortcuts.torch_forward_mode = forward_mode.inc_ref();
    shortcuts.torch_type = type.inc_ref();
  });
  module.def("add_cupy_shortcut", [](nb::handle type, nb::handle stream_of) {
    shortcuts.cupy_stream_of = stream_of.inc_ref();
    shortcuts.cupy_type = type.inc_ref();
  });
}

}  // namespace futhark_rt::python
