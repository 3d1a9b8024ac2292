// futhark_rt._native.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "array.hpp"
#include "borrow.hpp"
#include "copy.hpp"
#include "operation.hpp"

namespace futhark_rt::python {

void bind_mpi(nb::module_& module);

namespace {

// Below this, getting the GIL back from a busy thread would take longer than the copy.
constexpr int64_t kBriefCopyBytes = 16 << 10;

Tensor borrow_as(const char* argument, nb::handle object) {
  return about([&] { return std::string(argument); }, [&] { return tensor_of(object); });
}

void copy_objects(nb::handle dst_object, nb::handle src_object) {
  const Tensor dst = borrow_as("dst", dst_object);
  const Tensor src = borrow_as("src", src_object);
  check_copy(dst, src);
  if (!dst.on_device() && !src.on_device() && dst.bytes() <= kBriefCopyBytes) return copy(dst, src);
  without_gil([&] { copy(dst, src); });
}

// Unlike a copy, it converts nothing but the byte order.
void check_output(nb::handle dst_object, const Array& result) {
  const Tensor dst = tensor_of(dst_object);
  const Tensor& src = result.outline();
  if (dst.element.native() != src.element)
    throw Failure(PyExc_TypeError,
                  "expected an array of " + src.element.name() + ", got " + dst.element.name());
  if (dst.shape_text() != src.shape_text())
    throw Failure(PyExc_ValueError, "expected the shape " + src.shape_text() + ", got " + dst.shape_text());
  if (dst.read_only) throw Failure(PyExc_ValueError, "it is read-only");
}

bool is_dense(nb::handle object, const std::optional<std::string>& element) {
  const Array* array = as_array(object);
  const Tensor tensor = array != nullptr ? array->outline() : tensor_of(object);
  return tensor.is_row_major() && (!element || *element == tensor.element.name());
}

Array dense_array(nb::handle object, const std::optional<std::string>& element, bool to_host) {
  const Tensor src = tensor_of(object);
  const Element wanted = Element::named(element.value_or(src.element.native().name()));
  const bool on_device = src.on_device() && !to_host;
  Tensor dense;
  without_gil(
      [&] { dense = dense_copy(src, wanted, on_device ? engine_for(src) : own_engine({}), on_device); });
  return Array(std::move(dense));
}

nb::tuple backend_names() {
  nb::list names;
  for (size_t i = 0; futhark_rt_backend_name(i) != nullptr; ++i) names.append(futhark_rt_backend_name(i));
  return nb::tuple(names);
}

void bind_module(nb::module_& module) {
  nb::set_leak_warnings(false);  // daemon threads and other libraries keep arrays past the end
  package_name = nb::cast<std::string>(module.attr("__name__").attr("rpartition")(".")[0]);
  error_type = PyErr_NewExceptionWithDoc((package_name + ".Error").c_str(),
                                         "A failure in a Futhark program, a device or a driver.",
                                         PyExc_RuntimeError, nullptr);
  if (error_type == nullptr) throw nb::python_error();
  module.attr("Error") = nb::handle(error_type);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Failure&) {
      raise_current();
    }
  });

  bind_array(module);
  bind_programs(module);
  bind_operations(module);
  bind_xla(module);
  bind_mpi(module);
  bind_shortcuts(module);
  module.attr("version") = futhark_rt_version();
  module.attr("backends") = backend_names();
  module.def("copy", copy_objects, nb::arg("dst").none(), nb::arg("src").none(),
             "Copies src to dst, which has the same shape. Strides, devices and element types may differ.");
  module.def("check_output", check_output);
  module.def("may_overlap",
             [](nb::handle a, nb::handle b) { return may_overlap(tensor_of(a), tensor_of(b)); });
  module.def("is_dense", is_dense, nb::arg().none(), nb::arg().none());
  module.def("dense_array", dense_array, nb::arg().none(), nb::arg().none(), nb::arg());
  module.def("clear_caches", [] {
    without_gil(clear_own_caches);
    without_gil(Operation::clear_caches);
  });
  module.def("close", [] { without_gil(close_own_engines); });
  module.def("after_fork", [] {
    abandon_own_engines();
    Library::after_fork();
  });
}

}  // namespace
}  // namespace futhark_rt::python

// Each copy of this module in a process has classes of its own, which nanobind allows only in separate
// domains.
#undef NB_DOMAIN_STR
#define NB_DOMAIN_STR \
  ("futhark_rt_" + std::to_string(reinterpret_cast<uintptr_t>(&futhark_rt::python::error_type))).c_str()

NB_MODULE(_native, module) { futhark_rt::python::bind_module(module); }
