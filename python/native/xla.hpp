// The part of XLA's foreign function interface, version 0.3, that a handler needs. Its own header,
// xla/ffi/api/c_api.h, comes only with jaxlib, which the build does without. Later versions only append.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace futhark_rt::python::xla {

constexpr int kMajorVersion = 0;
constexpr int kMinorVersion = 3;
constexpr int kMetadataExtension = 1;
constexpr int kArrayAttribute = 1;
constexpr int kStringAttribute = 4;
constexpr int kInt64 = 5;

enum class Code : int { invalid_argument = 3, resource_exhausted = 8, internal = 13 };

struct Error;

struct Extension {
  size_t struct_size;
  int type;
  Extension* next;
};

// How nearly every struct begins.
struct Head {
  size_t struct_size;
  Extension* extensions;
};

struct Version {
  Head head;
  int major;
  int minor;
};

struct Metadata {
  size_t struct_size;
  Version version;
  uint32_t traits;
};

struct MetadataExtension {
  Extension base;
  Metadata* metadata;
};

struct NewError {
  Head head;
  const char* message;
  Code code;
};

template <class Answer>
struct Query {
  Head head;
  void* context;
  Answer answer;
};

struct Api {
  Head head;
  Version version;
  const void* internal;
  Error* (*new_error)(NewError*);
  void* error_details;
  void* destroy_error;
  void* register_handler;
  Error* (*stream)(Query<void*>*);
  std::array<void*, 12> unused;
  Error* (*device_ordinal)(Query<int32_t>*);
};

struct Buffer {
  Head head;
  int dtype;
  void* data;
  int64_t rank;
  const int64_t* extents;
};

struct Buffers {
  Head head;
  int64_t count;
  const int* kinds;
  Buffer* const* items;
};

struct Text {
  const char* data;
  size_t size;
};

struct Numbers {
  int dtype;
  size_t size;
  const void* data;
};

// In the order of their names.
struct Attributes {
  Head head;
  int64_t count;
  const int* kinds;
  Text* const* names;
  void* const* items;
};

struct CallFrame {
  Head head;
  const Api* api;
  void* context;
  int stage;
  Buffers arguments;
  Buffers results;
  Attributes attributes;
};

}  // namespace futhark_rt::python::xla
