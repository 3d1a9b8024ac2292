#include "scalar.hpp"

#include "borrow.hpp"
#include "copy.hpp"

namespace futhark_rt::python {
namespace {

[[noreturn]] void refuse_scalar(const KnownElement& element, nb::handle value) {
  throw Failure(PyExc_TypeError,
                std::string("expected ") + element.futhark_name + ", got " + class_of(value));
}

// Call after a conversion that may have raised.
void check_converted(const KnownElement& element, nb::handle value) {
  if (PyErr_Occurred() == nullptr) return;
  if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw nb::python_error();
  PyErr_Clear();
  refuse_scalar(element, value);
}

bool is_signed(const KnownElement& element) {
  return element.dlpack.code == static_cast<uint8_t>(nb::dlpack::dtype_code::Int);
}

int64_t sign_extended(uint64_t value, int bits) {
  return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
}

uint64_t to_integer(const KnownElement& element, nb::handle value) {
  const nb::object index = nb::steal(PyNumber_Index(value.ptr()));
  check_converted(element, value);
  const int bits = element.dlpack.bits;
  const uint64_t result = is_signed(element) ? static_cast<uint64_t>(PyLong_AsLongLong(index.ptr()))
                                             : PyLong_AsUnsignedLongLong(index.ptr());
  const bool fits = is_signed(element) ? sign_extended(result, bits) == static_cast<int64_t>(result)
                                       : result >> (bits - 1) <= 1;
  if (fits && PyErr_Occurred() == nullptr) return result;
  PyErr_Clear();
  throw Failure(PyExc_OverflowError,
                nb::str(index).c_str() + std::string(" does not fit ") + element.futhark_name);
}

bool to_bool(const KnownElement& element, nb::handle value) {
  if (PyBool_Check(value.ptr())) return value.is(Py_True);
  const std::optional<Tensor> tensor = try_tensor_of(value);  // NumPy's bool, for one
  if (!tensor || tensor->rank != 0 || tensor->element.known != &element) refuse_scalar(element, value);
  return static_cast<bool>(nb::bool_(value));
}

Word converted(Word word, std::string_view from, std::string_view to) {
  Word result{};
  Tensor src;
  Tensor dst;
  src.data = reinterpret_cast<futhark_rt_handle>(&word);
  dst.data = reinterpret_cast<futhark_rt_handle>(&result);
  src.element = Element::named(from);
  dst.element = Element::named(to);
  copy(dst, src);
  return result;
}

}  // namespace

Word to_scalar(const KnownElement& element, nb::handle value) {
  refuse_lossy(value);
  if (element.type == FUTHARK_RT_BOOL) return {.bits = to_bool(element, value) ? 1U : 0U};
  if (element.type < FUTHARK_RT_F16) return {.bits = to_integer(element, value)};
  const double real = PyFloat_AsDouble(value.ptr());
  check_converted(element, value);
  if (element.type == FUTHARK_RT_F32) return {.f32 = static_cast<float>(real)};
  return element.type == FUTHARK_RT_F64 ? Word{.f64 = real} : converted({.f64 = real}, "f64", "f16");
}

nb::object from_scalar(const KnownElement& element, Word word) {
  switch (element.type) {
    case FUTHARK_RT_BOOL: return nb::bool_(word.bits != 0);
    case FUTHARK_RT_F16: return nb::float_(converted(word, "f16", "f64").f64);
    case FUTHARK_RT_F32: return nb::float_(static_cast<double>(word.f32));
    case FUTHARK_RT_F64: return nb::float_(word.f64);
    default:
      return is_signed(element) ? nb::int_(sign_extended(word.bits, element.dlpack.bits))
                                : nb::int_(word.bits);
  }
}

}  // namespace futhark_rt::python
