// Views and copies that come from people, and are checked.
#pragma once

#include <futhark_rt/convert.h>

#include "core/context.hpp"
#include "lmad/route.hpp"

struct futhark_rt_buffer {
  futhark_rt_context* owner;
  futhark_rt::core::Place place;
  size_t bytes;
  bool pooled;
  std::shared_ptr<void> loan{};  // of adopted memory, which goes back to its owner when this is destroyed
};

namespace futhark_rt::core {

// Each throws an error that names the argument, and leaves the view alone.
void make_dense(futhark_rt_view& view, futhark_rt_buffer& buffer, int64_t element_bytes, int rank,
                const int64_t* shape);
void slice(futhark_rt_view& view, int dim, int64_t start, int64_t count, int64_t step);
void reverse(futhark_rt_view& view, int dim);
void permute(futhark_rt_view& view, const int* order);
void broadcast(futhark_rt_view& view, int dim, int64_t extent);

// Throws unless `type` is one of the public header's.
lmad::Type checked_type(futhark_rt_type type, std::string_view argument);

struct ElementTypes {
  lmad::Type dst;
  lmad::Type src;
};

class CheckedCopy {
 public:
  // Without `types`, bytes move unchanged.
  CheckedCopy(futhark_rt_context* owner, Context& context, const futhark_rt_view* dst,
              const futhark_rt_view* src, std::optional<ElementTypes> types = {});

  const lmad::Plan& plan() const { return plan_; }
  Place dst() const { return dst_; }
  Place src() const { return src_; }
  // Does ahead what each run would repeat, for a copy that will run many times.
  void prepare();
  void run() const;
  // For a caller who knows that no element is both read and written. `streaming` is Plan::bypass_cache().
  void run_disjoint(bool streaming) const;

 private:
  bool may_overlap() const;
  void run_along(const lmad::Route& route) const;

  Context& context_;
  lmad::Plan plan_;
  Place dst_;
  Place src_;
  bool prepared_ = false;
  std::shared_ptr<lmad::Route> route_;  // once prepared, if the two sides may overlap
};

template <class T>
T& required(T* pointer, std::string_view argument) {
  if (pointer == nullptr) throw Error(FUTHARK_RT_INVALID_ARGUMENT, "{} is a null pointer", argument);
  return *pointer;
}

template <class T>
T& required_struct(T* pointer, std::string_view argument) {
  if (required(pointer, argument).struct_size != sizeof(T))
    throw Error(
        FUTHARK_RT_INVALID_ARGUMENT,
        "{}: struct_size is {}, not {}: set it to the struct's sizeof, and build with this library's headers",
        argument, pointer->struct_size, sizeof(T));
  return *pointer;
}

}  // namespace futhark_rt::core
