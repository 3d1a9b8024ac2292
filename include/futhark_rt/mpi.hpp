// RAII and exceptions over <futhark_rt/mpi.h>, whose rules hold here too.
#pragma once

#include <futhark_rt/mpi.h>

#include <exception>
#include <futhark_rt/futhark_rt.hpp>
#include <optional>

namespace futhark_rt::mpi {

// A rank's part of the global array. Types are needed only to convert.
struct Part {
  View view;
  std::vector<int64_t> origin;
  futhark_rt_type type{};
};

struct Options {
  std::vector<int64_t> periods{};  // empty for none
  int64_t memory_limit = 0;
  bool messages_only = false;
};

// In a shared window.
inline Buffer allocate(const Context& context, size_t bytes) {
  return {context.get(), context.own(futhark_rt_buffer_free, [&](auto out) {
            return futhark_rt_mpi_buffer_new(context.get(), bytes, out);
          })};
}

// Destroying a plan finishes its run, or abandons it if an exception is on its way.
class Redistribution {
 public:
  // Collective. A rank that has no destination or no source passes std::nullopt.
  Redistribution(const Context& context, MPI_Comm comm, const std::optional<Part>& dst,
                 const std::optional<Part>& src, const Options& options = {})
      : context_(context.get()) {
    futhark_rt_mpi_desc desc{};
    desc.struct_size = sizeof desc;
    const auto take = [&](const Part& part, const futhark_rt_view*& view, const int64_t*& origin) {
      const auto dimensions = static_cast<size_t>(part.view.get()->rank);
      if (part.origin.size() != dimensions ||
          (!options.periods.empty() && options.periods.size() != dimensions))
        context.check(
            futhark_rt_mpi_refuse(context_, comm, "origins and periods need one entry for each dimension"));
      view = part.view.get();
      origin = part.origin.data();
      return part.type;
    };
    if (dst) desc.dst_type = take(*dst, desc.dst, desc.dst_origin);
    if (src) desc.src_type = take(*src, desc.src, desc.src_origin);
    if (!options.periods.empty()) desc.periods = options.periods.data();
    desc.memory_limit = options.memory_limit;
    desc.messages_only = options.messages_only ? 1 : 0;
    plan_ =
        context.own(release, [&](auto out) { return futhark_rt_mpi_plan_new(context_, comm, &desc, out); });
  }

  void run() const { detail::check(context_, futhark_rt_mpi_plan_run(get())); }
  void start() const { detail::check(context_, futhark_rt_mpi_plan_start(get())); }
  // On other arrays. std::nullopt stands for the planned one.
  void run(const std::optional<View>& dst, const std::optional<View>& src) const {
    start(dst, src);
    wait();
  }
  void start(const std::optional<View>& dst, const std::optional<View>& src) const {
    detail::check(context_, futhark_rt_mpi_plan_start_on(get(), dst ? dst->get() : nullptr,
                                                         src ? src->get() : nullptr));
  }
  bool test() const {
    int finished = 0;
    detail::check(context_, futhark_rt_mpi_plan_test(get(), &finished));
    return finished != 0;
  }
  void wait() const { detail::check(context_, futhark_rt_mpi_plan_wait(get())); }
  std::string describe() const { return futhark_rt_mpi_plan_describe(get()); }
  futhark_rt_mpi_plan* get() const { return plan_.get(); }

 private:
  static void release(futhark_rt_mpi_plan* plan) {
    const bool is_failing = std::uncaught_exceptions() > 0 || std::current_exception() != nullptr;
    (is_failing ? futhark_rt_mpi_plan_abandon : futhark_rt_mpi_plan_free)(plan);
  }

  futhark_rt_context* context_;
  std::shared_ptr<futhark_rt_mpi_plan> plan_;
};

}  // namespace futhark_rt::mpi
