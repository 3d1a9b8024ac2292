// What one rank asks for, and the checks that need no other rank.
#pragma once

#include <futhark_rt/convert.h>

#include <optional>
#include <string>

#include "mpi/boxes.hpp"

namespace futhark_rt::mpi {

inline constexpr futhark_rt_type kRawBytes{};

struct Array {
  futhark_rt_view view;
  futhark_rt_type type;

  Indices strides() const { return {view.strides, static_cast<size_t>(view.rank)}; }
};

// Some bytes of an element.
struct Field {
  int64_t offset;
  int64_t bytes;
};

struct LocalPart {
  Array array;
  std::vector<int64_t> origin;
  std::string type_name{};  // the caller's, if it has one; it tells raw elements of one size apart
  std::optional<std::vector<Field>> fields{};  // if the rest of each element must not be written

  Box box() const { return {origin, {array.view.shape, origin.size()}, {array.view.strides, origin.size()}}; }
};

struct Request {
  futhark_rt_context* context = nullptr;
  std::optional<LocalPart> dst;
  std::optional<LocalPart> src;
  std::optional<std::vector<int64_t>> periods;  // always there once the request is checked
  int64_t memory_limit = 0;                     // 0 for the default
  bool messages_only = false;
};

void check_source_view(futhark_rt_context* context, const futhark_rt_view& src);
void check_destination_view(futhark_rt_context* context, const futhark_rt_view& dst);
// Also fills in the defaults.
void check_request(Request& request);

// Whether writing the destination could change elements of the source that are yet to be read.
bool writes_over_source(const Request& request);

futhark_rt_device_info device_info(futhark_rt_context* context);
bool is_on_device(const Array& array);
// Of the element whose indices are all 0.
uintptr_t address_of(const Array& array);
int64_t bytes_of(const futhark_rt_view& view);

// Converts if both have a type. A streaming copy does not pull the destination into the cache.
void copy_array(futhark_rt_context* context, const Array& dst, const Array& src, bool streaming);

}  // namespace futhark_rt::mpi
