// The redistribution that most tests use, and the ways to put it on each route.
#pragma once

#include <numeric>

#include "mpi/world.hpp"

template <class Element>
Element* elements_of(const futhark_rt::Buffer& buffer) {
  return reinterpret_cast<Element*>(buffer.handle());
}

// Each rank has a run of the numbers from 0, and wants the next rank's.
struct Rotation {
  using Part = futhark_rt::mpi::Part;

  explicit Rotation(int64_t count, bool src_in_window = false, bool dst_in_window = false,
                    const char* backend = "multicore")
      : context(futhark_rt::Config().set("backend", backend)),
        count(count),
        from(allocate(src_in_window)),
        to(allocate(dst_in_window)) {
    std::iota(elements_of<int64_t>(from), elements_of<int64_t>(from) + count, src->origin[0]);
  }

  futhark_rt::Buffer allocate(bool in_window) const {
    const size_t bytes = static_cast<size_t>(count) * sizeof(int64_t);
    return in_window ? futhark_rt::mpi::allocate(context, bytes) : context.allocate(FUTHARK_RT_HOST, bytes);
  }

  futhark_rt::mpi::Redistribution plan(const futhark_rt::mpi::Options& options = {}) const {
    return {context, world().comm, dst, src, options};
  }

  bool has_arrived() const {
    const auto* found = reinterpret_cast<const int64_t*>(futhark_rt_buffer_handle(dst->view.get()->buffer));
    for (int64_t i = 0; i < count; ++i)
      if (found[i] != dst->origin[0] + i) return false;
    return true;
  }

  futhark_rt::Context context;
  int64_t count;
  futhark_rt::Buffer from;
  futhark_rt::Buffer to;
  std::optional<Part> src = Part{from.view<int64_t>({count}), {world().rank * count}};
  std::optional<Part> dst = Part{to.view<int64_t>({count}), {(world().rank + 1) % world().size * count}};
};

struct RouteCase {
  const char* name;
  bool src_in_window = false;
  bool dst_in_window = false;
  bool messages_only = false;
  int64_t memory_limit = 0;

  // With one thread, a rank reads its peer unless the memory limit is small.
  Rotation rotation() const { return Rotation(200'001, src_in_window, dst_in_window, "c"); }
  futhark_rt::mpi::Options options() const { return {{}, memory_limit, messages_only}; }
};

inline constexpr std::array kRouteCases{RouteCase{"reading"},
                                        RouteCase{"shared buffer", false, false, false, 500'000},
                                        RouteCase{"pull", true, false, false, 500'000},
                                        RouteCase{"push", false, true, false, 500'000},
                                        RouteCase{"messages from the array", false, false, true},
                                        RouteCase{"packed messages", false, false, true, 50'000}};
