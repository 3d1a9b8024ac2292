#include "array.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include "copy.hpp"
#include "dlpack.hpp"

namespace futhark_rt::python {
namespace {

using namespace nb::literals;
using Pair = std::pair<int, int>;

PyTypeObject* array_type = nullptr;

Tensor copy_to(const Tensor& source, bool same_device) {
  Tensor result;
  without_gil([&] {
    result =
        dense_copy(source, source.element, same_device ? engine_for(source) : own_engine({}), same_device);
  });
  return result;
}

template <class Managed>
struct Export {
  Managed managed{};
  Tensor tensor;

  // The consumer calls this, on any thread.
  static void release(Managed* managed) {
    if (Py_IsInitialized() == 0) return;
    const PyGILState_STATE state = take_gil(PyGILState_Ensure);
    delete static_cast<Export*>(managed->manager);
    PyGILState_Release(state);
  }

  static void release_if_unused(PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, Managed::kCapsule) == 0) return;
    const nb::error_scope pending;
    release(static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::kCapsule)));
  }

  static nb::object make(const Tensor& source, Managed header) {
    auto owner = std::make_unique<Export>(Export{header, source});
    Tensor& t = owner->tensor;
    for (int i = 0; i < t.rank; ++i) t.strides[i] /= t.element.bytes;
    owner->managed.manager = owner.get();
    owner->managed.deleter = release;
    owner->managed.tensor = {reinterpret_cast<void*>(t.data),
                             {t.device.kind, t.device.ordinal},
                             t.rank,
                             t.element.known->dlpack,
                             t.shape.data(),
                             t.strides.data(),
                             0};
    PyObject* capsule = PyCapsule_New(&owner->managed, Managed::kCapsule, release_if_unused);
    if (capsule == nullptr) throw nb::python_error();
    [[maybe_unused]] const Export* now_the_capsules = owner.release();
    return nb::steal(capsule);
  }
};

// An array is complete before Python sees it, so the consumer's stream has nothing to wait for.
nb::object to_dlpack(Array& array, std::optional<int64_t> stream, std::optional<Pair> max_version,
                     std::optional<Pair> dl_device, std::optional<bool> copy) {
  const Device device = array.outline().device;
  const bool moves = dl_device && *dl_device != Pair(device.kind, device.ordinal);
  if (moves && dl_device->first != Device::host)
    throw Failure(PyExc_BufferError,
                  "an array on " + device.name() + " can be exported only there or to the host");
  if (!moves && device.kind == Device::opencl)
    throw Failure(PyExc_BufferError, "an OpenCL array can be exported only to the host: use numpy.asarray()");
  if (stream && *stream != -1 && device.kind != Device::cuda)
    throw Failure(PyExc_ValueError, "an array on " + device.name() + " has no streams");
  const bool versioned = max_version && max_version->first >= 1;
  // Before version 1, DLPack had no way to say read-only.
  const bool must_copy = moves || (array.outline().read_only && !versioned);
  if (must_copy && copy == false)
    throw Failure(PyExc_BufferError, "the array cannot be exported without a copy");
  const bool copies = must_copy || copy == true;

  const Tensor tensor = copies ? copy_to(array.lend(), !moves) : array.expose();
  tensor.memory->exposed = true;
  if (!versioned) return Export<dlpack::Unversioned>::make(tensor, {});
  const uint64_t flags = (tensor.read_only ? dlpack::kReadOnly : 0) | (copies ? dlpack::kIsCopied : 0);
  return Export<dlpack::Versioned>::make(tensor, {1, 0, nullptr, nullptr, flags, {}});
}

void fill_buffer(Array& array, Py_buffer& view, int flags) {
  const Tensor& outline = array.outline();
  if (outline.on_device()) throw Failure(PyExc_BufferError, "the array is on " + outline.device.name());
  if (outline.element.known->format[0] == '\0')
    throw Failure(PyExc_BufferError, "a buffer cannot describe " + outline.element.name());
  if ((flags & PyBUF_WRITABLE) != 0 && outline.read_only)
    throw Failure(PyExc_BufferError, "the array is read-only");
  const Tensor& tensor = array.expose();
  view.buf = reinterpret_cast<void*>(tensor.data);
  view.len = tensor.bytes();
  view.itemsize = tensor.element.bytes;
  view.readonly = static_cast<int>(tensor.read_only);
  view.ndim = tensor.rank;
  view.shape = const_cast<Py_ssize_t*>(tensor.shape.data());
  view.strides = const_cast<Py_ssize_t*>(tensor.strides.data());
  if ((flags & PyBUF_FORMAT) != 0) view.format = const_cast<char*>(tensor.element.known->format);
  if ((flags & PyBUF_F_CONTIGUOUS) == PyBUF_F_CONTIGUOUS && PyBuffer_IsContiguous(&view, 'F') == 0)
    throw Failure(PyExc_BufferError, "the array is row-major");
  if ((flags & PyBUF_STRIDES) != PyBUF_STRIDES) view.strides = nullptr;
  if ((flags & PyBUF_ND) == 0) {
    view.ndim = 1;
    view.shape = nullptr;
  }
}

int get_buffer(PyObject* self, Py_buffer* view, int flags) {
  *view = {};
  try {
    fill_buffer(*as_array(self), *view, flags);
  } catch (...) {
    raise_current();
    return -1;
  }
  view->obj = Py_NewRef(self);
  return 0;
}

nb::tuple shape_of(const Array& array) {
  nb::list extents;
  for (int i = 0; i < array.outline().rank; ++i) extents.append(array.outline().shape[i]);
  return nb::tuple(extents);
}

nb::object dtype_of(const Array& array) {
  return libraries().attr("numpy_dtype")(array.outline().element.known->name);
}

nb::dict cuda_array_interface(Array& array) {
  if (array.outline().device.kind != Device::cuda)
    throw Failure(PyExc_AttributeError, "the array is not on a CUDA device");
  const Tensor& tensor = array.expose();
  nb::dict interface;
  interface["version"] = 3;
  interface["shape"] = shape_of(array);
  interface["typestr"] = dtype_of(array).attr("str");
  interface["data"] = nb::make_tuple(tensor.count() > 0 ? tensor.data : 0, tensor.read_only);
  return interface;
}

}  // namespace

// A result may be one of the program's constants, or part of another value. Neither may be written to.
void Array::unshare() {
  if (holders_ == nullptr) return;
  if (__atomic_load_n(holders_, __ATOMIC_RELAXED) != 1) {
    Tensor own = copy_to(Tensor(tensor_), true);
    if (holders_ == nullptr) return;  // another thread was first
    holders_ = nullptr;
    std::swap(tensor_, own);
  }
  holders_ = nullptr;
}

Tensor Array::lend() {
  tensor_.memory->check();
  unshare();
  if (tensor_.on_device()) reclaim(*tensor_.memory, *tensor_.engine);
  return tensor_;
}

const Tensor& Array::expose() {
  tensor_.memory->check();
  unshare();
  tensor_.memory->exposed = true;
  return tensor_;
}

Array* as_array(nb::handle object) {
  const bool is_array = Py_TYPE(object.ptr()) == array_type && nb::inst_ready(object);
  return is_array ? nb::inst_ptr<Array>(object) : nullptr;
}

void bind_array(nb::module_& module) {
  static std::array<PyType_Slot, 2> slots{{{Py_bf_getbuffer, reinterpret_cast<void*>(get_buffer)}, {}}};
  nb::class_<Array> type(module, "Array", nb::type_slots(slots.data()), nb::is_final(),
                         "A row-major array that other libraries take without a copy.");
  array_type = reinterpret_cast<PyTypeObject*>(type.ptr());
  type.def_prop_ro("shape", shape_of)
      .def_prop_ro("dtype", dtype_of)
      .def_prop_ro("ndim", [](const Array& a) { return a.outline().rank; })
      .def_prop_ro("size", [](const Array& a) { return a.outline().count(); })
      .def_prop_ro("device", [](const Array& a) { return a.outline().device.name(); })
      .def_prop_ro("__cuda_array_interface__", cuda_array_interface)
      .def("__len__",
           [](const Array& a) {
             if (a.outline().rank == 0) throw Failure(PyExc_TypeError, "an array of rank 0 has no length");
             return a.outline().shape[0];
           })
      .def("__dlpack_device__",
           [](const Array& a) { return Pair(a.outline().device.kind, a.outline().device.ordinal); })
      .def("__dlpack__", to_dlpack, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
           "dl_device"_a = nb::none(), "copy"_a = nb::none())
      .def(
          "__array__",
          [](nb::handle self, nb::handle dtype, nb::handle copy) {
            return libraries().attr("to_numpy")(self, dtype, copy);
          },
          "dtype"_a = nb::none(), "copy"_a = nb::none());
}

}  // namespace futhark_rt::python
