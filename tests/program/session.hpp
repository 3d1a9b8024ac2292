// The generated API, a little more comfortable. Its common part is the same on every backend.
#pragma once

#include <algorithm>
#include <futhark_rt/futhark_rt.hpp>
#include <numeric>
#include <string_view>

#include "subject.h"

extern const std::string_view kBackend;
inline bool on_gpu() { return kBackend == "opencl" || kBackend == "cuda"; }

using Ints = std::vector<int32_t>;

inline Ints iota(size_t count) {
  Ints values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

// Its calls allocate nothing of their own, so that fault injection reaches only the runtime.
struct Session {
  futhark_context_config* config = futhark_context_config_new();
  futhark_context* context = nullptr;

  explicit Session(bool profiling = false) {
    if (config == nullptr) return;
    if (profiling) futhark_context_config_set_profiling(config, 1);
    context = futhark_context_new(config);
  }
  Session(const Session&) = delete;
  ~Session() {
    futhark_context_free(context);
    futhark_context_config_free(config);
  }

  std::string error() const { return futhark_rt::detail::adopt(futhark_context_get_error(context)); }

  // Each returns Futhark's status, and leaves the result in `out`, which has its size already.
  int look_up(const std::vector<int64_t>& indices, Ints& out) const {
    futhark_i64_1d* in = futhark_new_i64_1d(context, indices.data(), std::ssize(indices));
    if (in == nullptr) return 1;
    futhark_i32_1d* result = nullptr;
    const int status = futhark_entry_look_up(context, &result, in);
    futhark_free_i64_1d(context, in);
    return status != 0 ? status : collect(result, out);
  }

  template <class Entry, class Array = futhark_i32_2d>
  int on_matrix(Entry entry, const Ints& values, int64_t rows, Ints& out, Array* result = nullptr) const {
    futhark_i32_2d* in = futhark_new_i32_2d(context, values.data(), rows, std::ssize(values) / rows);
    if (in == nullptr) return 1;
    const int status = entry(context, &result, in);
    futhark_free_i32_2d(context, in);
    return status != 0 ? status : collect(result, out);
  }

  int corner(const Ints& values, int64_t rows, int32_t& out) const {
    futhark_i32_2d* in = futhark_new_i32_2d(context, values.data(), rows, std::ssize(values) / rows);
    if (in == nullptr) return 1;
    const int status = futhark_entry_corner(context, &out, in);
    futhark_free_i32_2d(context, in);
    return status;
  }

  int ones(int64_t rows, int64_t columns) const {
    futhark_i64_2d* result = nullptr;
    const int status = futhark_entry_ones(context, &result, rows, columns);
    return status != 0 ? status : futhark_free_i64_2d(context, result) + futhark_context_sync(context);
  }

 private:
  int collect(futhark_i32_1d* array, Ints& out) const {
    const int status = futhark_values_i32_1d(context, array, out.data());
    return std::max({status, futhark_free_i32_1d(context, array), futhark_context_sync(context)});
  }
  int collect(futhark_i32_2d* array, Ints& out) const {
    const int status = futhark_values_i32_2d(context, array, out.data());
    return std::max({status, futhark_free_i32_2d(context, array), futhark_context_sync(context)});
  }
};
