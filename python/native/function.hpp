// Calls into a Futhark library. Entry points, and most operations on opaque values, have the form
// int f(context, results..., arguments...), so one class serves them all.
#pragma once

#include <map>

#include "library.hpp"

namespace futhark_rt::python {

// The C functions of an array type, by their keys in the manifest.
using ArraySymbols = std::map<std::string, std::string>;

// How values of one Futhark type cross.
struct Type {
  enum Kind { scalar, array, opaque };

  static Type of_scalar(const std::string& name);
  static Type of_array(const Library& library, const std::string& name, const std::string& element, int rank,
                       const ArraySymbols& symbols);

  // During a turn. An array of the program's on a tensor's memory, or null if memory has run out. The program
  // counts its references to the memory in `references`.
  void* wrap(const Library& library, const Tensor& dense, int& references) const;

  Kind kind = scalar;
  std::string name;
  Element element;  // of a scalar or an array
  Library::Free free = nullptr;

  int rank = 0;
  std::shared_ptr<const Signature> new_raw_signature;
  void (*new_raw)() = nullptr;
  futhark_rt_handle (*values_raw)(futhark_context*, void*) = nullptr;
  Library::Shape shape = nullptr;

  // Of an opaque type: encode(object, consumed) gives a Handle, and decode(handle) an object.
  nb::object codec;
};

// An argument that an entry point may overwrite.
struct Donation {
  nb::object value;
};

struct Parameter {
  std::string label;  // for messages
  Type type;
  bool consumed;
};

struct Function {
  nb::object call(nb::handle arguments) const;

  std::shared_ptr<Library> library;
  std::string name;  // for messages; empty for an operation on a value
  void (*pointer)();
  std::vector<Type> results;
  std::vector<Parameter> parameters;
  std::unique_ptr<const Signature> signature;
};

void bind_programs(nb::module_& module);

}  // namespace futhark_rt::python
