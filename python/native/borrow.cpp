// From a Python object to a Tensor.
#include "borrow.hpp"

#include "array.hpp"

namespace futhark_rt::python {
namespace {

struct BufferMemory final : Memory {
  ~BufferMemory() override { PyBuffer_Release(&view); }
  Py_buffer view{};
};

template <class Extent>
void set_shape(Tensor& tensor, int rank, const Extent* shape) {
  if (rank < 0 || rank > FUTHARK_RT_MAX_RANK)
    throw Failure(PyExc_ValueError, "it has " + std::to_string(rank) + " dimensions, and the limit is " +
                                        std::to_string(FUTHARK_RT_MAX_RANK));
  tensor.rank = rank;
  std::copy_n(shape, rank, tensor.shape.begin());
}

bool from_buffer(nb::handle object, Tensor& tensor) {
  if (PyObject_CheckBuffer(object.ptr()) == 0) return false;
  auto memory = std::make_shared<BufferMemory>();
  const Py_buffer& view = memory->view;
  if (PyObject_GetBuffer(object.ptr(), &memory->view, PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();  // it may be on a GPU, or have elements that a buffer cannot describe
    return false;
  }
  tensor.data = reinterpret_cast<futhark_rt_handle>(view.buf);
  tensor.element = Element::of_buffer(view.format, view.itemsize);
  tensor.read_only = view.readonly != 0;
  set_shape(tensor, view.ndim, view.shape);
  if (view.strides == nullptr) {
    tensor.make_row_major();
  } else {
    std::copy_n(view.strides, view.ndim, tensor.strides.begin());
  }
  tensor.memory = std::move(memory);
  return true;
}

Device device_of(nb::dlpack::device device) {
  if (device.device_type == Device::host || device.device_type == dlpack::kPinnedHost) return {};
  if (device.device_type == Device::cuda || device.device_type == dlpack::kCudaManaged)
    return {Device::cuda, device.device_id};
  throw Failure(PyExc_BufferError, "it is on a device of DLPack type " + std::to_string(device.device_type) +
                                       ", and only the host and CUDA devices can be reached");
}

const dlpack::dltensor& open_capsule(nb::handle capsule, bool& read_only) {
  if (PyCapsule_IsValid(capsule.ptr(), dlpack::Versioned::kCapsule) != 0) {
    const auto* managed =
        static_cast<dlpack::Versioned*>(PyCapsule_GetPointer(capsule.ptr(), dlpack::Versioned::kCapsule));
    if (managed->major != 1)
      throw Failure(PyExc_BufferError, "it uses DLPack " + std::to_string(managed->major) + ", not 1");
    read_only = (managed->flags & (dlpack::kReadOnly | dlpack::kIsCopied)) != 0;  // writes would be lost
    return managed->tensor;
  }
  if (PyCapsule_IsValid(capsule.ptr(), dlpack::Unversioned::kCapsule) == 0)
    throw Failure(PyExc_TypeError, "its __dlpack__() gave no unused DLPack capsule");
  read_only = true;  // for all that we know
  return static_cast<dlpack::Unversioned*>(PyCapsule_GetPointer(capsule.ptr(), dlpack::Unversioned::kCapsule))
      ->tensor;
}

void from_capsule(nb::handle object, nb::handle capsule, Tensor& tensor) {
  describe_dlpack(open_capsule(capsule, tensor.read_only), tensor);
  // The capsule is left unconsumed, so its own destructor calls the deleter.
  tensor.memory = std::make_shared<ObjectMemory>(object, capsule);
  tensor.memory->exposed = true;
}

Element element_of(nb::handle dtype, int64_t bytes) {
  const std::string name = nb::str(dtype).c_str();
  if (name == "bfloat16") return Element::named(name);
  Element element{nullptr, bytes, name};
  const nb::object spans = libraries().attr("field_spans")(dtype);
  if (spans.is_none()) return element;
  element.fields.emplace();
  for (const nb::handle span : spans)
    element.fields->push_back({nb::cast<int64_t>(span[0]), nb::cast<int64_t>(span[1])});
  return element;
}

bool from_library(nb::handle object, Tensor& tensor) {
  static PyObject* lend = nullptr;  // not set by an initialiser, whose lock an import could deadlock on
  if (lend == nullptr) lend = nb::object(libraries().attr("lend")).release().ptr();
  const nb::object lent = nb::handle(lend)(object);
  if (lent.is_none()) return false;
  const auto parts = nb::borrow<nb::tuple>(lent);
  const nb::handle carrier = parts[0];
  const nb::handle stream = parts[1];
  const nb::handle element = parts[3];
  if (!from_buffer(carrier, tensor)) from_capsule(object, carrier, tensor);
  if (!stream.is_none()) tensor.stream = std::max(nb::cast<Stream>(stream), kDefaultStream);
  if (!parts[2].is_none()) tensor.read_only = nb::cast<bool>(parts[2]);
  if (!element.is_none()) tensor.element = element_of(element, tensor.element.bytes);
  return true;
}

}  // namespace

void ObjectMemory::keep() {
  if (!keeper.is_valid()) keeper = libraries().attr("keep")(owner);
}

void ObjectMemory::check() const {
  if (keeper.is_valid() && !keeper.is_none()) keeper();
}

void refuse_lossy(nb::handle object) {
  // Only a class that was written in Python can be one.
  if ((PyType_GetFlags(Py_TYPE(object.ptr())) & Py_TPFLAGS_HEAPTYPE) == 0) return;
  static PyObject* refuse = nullptr;
  if (refuse == nullptr) refuse = nb::object(libraries().attr("refuse_lossy")).release().ptr();
  nb::handle{refuse}(object);
}

void describe_dlpack(const dlpack::dltensor& source, Tensor& tensor) {
  tensor.data = reinterpret_cast<futhark_rt_handle>(source.data) + source.byte_offset;
  tensor.element = Element::of_dlpack(source.dtype);
  tensor.device = device_of(source.device);
  set_shape(tensor, source.ndim, source.shape);
  tensor.make_row_major();
  // Unsigned, since CuPy divides a negative stride as if it were.
  for (int i = 0; source.strides != nullptr && i < tensor.rank; ++i)
    tensor.strides[i] = static_cast<int64_t>(static_cast<uint64_t>(source.strides[i]) *
                                             static_cast<uint64_t>(tensor.element.bytes));
}

std::optional<Tensor> try_tensor_of(nb::handle object) {
  if (Array* array = as_array(object)) return array->lend();
  Tensor tensor;
  if (by_shortcut(object, tensor)) return tensor;
  refuse_lossy(object);
  const bool is_buffer = from_buffer(object, tensor);
  // NumPy's format for a struct varies with the address of the array, so its name for the type is better.
  if ((is_buffer && tensor.element.native().known != nullptr) || from_library(object, tensor) || is_buffer)
    return tensor;
  return std::nullopt;
}

Tensor tensor_of(nb::handle object) {
  std::optional<Tensor> tensor = try_tensor_of(object);
  if (!tensor)
    throw Failure(PyExc_TypeError,
                  "expected an array with the buffer protocol or DLPack, got " + class_of(object));
  return std::move(*tensor);
}

}  // namespace futhark_rt::python
