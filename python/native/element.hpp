// Element types, by their names in NumPy, Futhark, DLPack and the buffer protocol.
#pragma once

#include <futhark_rt/convert.h>
#include <nanobind/ndarray.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace futhark_rt::python {

struct KnownElement {
  const char* name;
  const char* futhark_name;  // "" if it has none
  const char* format;        // of a buffer; "" if it has none
  nanobind::dlpack::dtype dlpack;
  futhark_rt_type type;  // 0 if the library cannot convert it
};

// An element that is not a known one can only be moved, to where the description is the same.
struct Element {
  struct Span {
    int64_t offset;
    int64_t bytes;
    bool operator==(const Span&) const = default;
  };

  const KnownElement* known = nullptr;
  int64_t bytes = 0;
  std::string description{};
  // If it is a number in the other byte order: which.
  const KnownElement* swapped = nullptr;
  // If it is a record with gaps: where its fields are. Only they may be written, since in a view of some of
  // an array's fields the gaps hold the others.
  std::optional<std::vector<Span>> fields{};

  static Element named(std::string_view numpy_or_futhark_name);
  static Element of_buffer(const char* format, int64_t bytes);
  static Element of_dlpack(nanobind::dlpack::dtype dtype);

  std::string name() const { return known != nullptr ? known->name : description; }
  futhark_rt_type type() const { return known != nullptr ? known->type : futhark_rt_type{}; }
  // The same in the machine's byte order.
  Element native() const { return swapped != nullptr ? Element{swapped, bytes} : *this; }
  bool operator==(const Element&) const = default;
};

}  // namespace futhark_rt::python
