// Errors and the GIL. Unless a comment says otherwise, this module's functions and destructors run with the
// GIL.
#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <exception>
#include <stdexcept>
#include <string>

namespace futhark_rt::python {

namespace nb = nanobind;

// A Python exception that can be thrown without the GIL. `type` must live as long as the interpreter.
class Failure : public std::runtime_error {
 public:
  Failure(PyObject* type, const std::string& message) : std::runtime_error(message), type_(type) {}
  PyObject* type() const { return type_; }

 private:
  PyObject* type_;
};

inline PyObject* error_type = nullptr;  // futhark_rt.Error
// Not always futhark_rt, since the wheel of a program has a copy of the package inside it.
inline std::string& package_name = *new std::string;

// Before Python 3.14, a daemon thread that asks for the GIL during shutdown is ended by unwinding its stack.
// That would run our destructors without the GIL, so the thread sleeps instead, as later releases have it.
template <class Take>
auto take_gil(const Take& take) {
  try {
    return take();
  } catch (...) {
    for (;;) pause();
  }
}

template <class Work>
void without_gil(const Work& work) {
  std::exception_ptr thrown;
  PyThreadState* thread = PyEval_SaveThread();
  try {
    work();
  } catch (...) {
    thrown = std::current_exception();
  }
  take_gil([&] { PyEval_RestoreThread(thread); });
  if (thrown) std::rethrow_exception(thrown);
}

// Makes the exception in flight Python's. For type slots, which nanobind does not wrap.
inline void raise_current() noexcept {
  try {
    throw;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const Failure& failure) {
    PyErr_Format(failure.type(), "%s", failure.what());  // which, unlike PyErr_SetString, takes bad UTF-8
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_Format(error_type, "%s", error.what());
  }
}

// Runs `convert`, and starts any complaint about a value with what `subject` returns.
template <class Subject, class Convert>
auto about(const Subject& subject, const Convert& convert) {
  try {
    return convert();
  } catch (const Failure& failure) {
    throw Failure(failure.type(), subject() + ": " + failure.what());
  } catch (const nb::python_error& error) {
    for (PyObject* type : {PyExc_TypeError, PyExc_ValueError, PyExc_OverflowError, PyExc_BufferError})
      if (error.type().is(type)) throw Failure(type, subject() + ": " + nb::str(error.value()).c_str());
    throw;
  }
}

inline std::string class_of(nb::handle object) { return nb::inst_name(object).c_str(); }

// What is known about particular array libraries is written in Python.
inline nb::object libraries() { return nb::module_::import_((package_name + "._libraries").c_str()); }

}  // namespace futhark_rt::python
