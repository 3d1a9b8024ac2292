// The C ABI: exceptions inside, statuses and messages outside.
#include <futhark_rt/extension.h>
#include <futhark_rt/mpi.h>

#include "mpi/exchange.hpp"
#include "mpi/native/communicator.hpp"

struct futhark_rt_mpi_plan {
  futhark_rt_context* context;
  futhark_rt::mpi::Exchange exchange;
};

namespace futhark_rt::mpi {
namespace {

template <class Action>
futhark_rt_status reported(futhark_rt_context* context, const Action& action) noexcept {
  const Failure failure = attempt(action);
  if (failure.status != FUTHARK_RT_OK) futhark_rt_set_error(context, failure.message.data());
  return failure.status;
}

template <class Action>
futhark_rt_status with_plan(futhark_rt_mpi_plan* plan, const Action& action) noexcept {
  return plan == nullptr ? FUTHARK_RT_INVALID_ARGUMENT
                         : reported(plan->context, [&] { action(plan->exchange); });
}

template <class Struct>
void check_size(std::string_view name, const Struct& given) {
  if (given.struct_size != sizeof given)
    refuse(
        "{}: struct_size is {}, not {}: set it to the struct's sizeof, and build with this library's headers",
        name, given.struct_size, sizeof given);
}

void check_view(std::string_view name, const futhark_rt_view* view) {
  if (view == nullptr) return;
  check_size(name, *view);
  if (view->rank < 0 || view->rank > FUTHARK_RT_MAX_RANK)
    refuse("{}: rank {} is outside 0 to {}", name, view->rank, FUTHARK_RT_MAX_RANK);
}

void start_on(futhark_rt_mpi_plan& plan, const futhark_rt_view* dst, const futhark_rt_view* src) {
  try {
    check_view("dst", dst);
    check_view("src", src);
    if (dst != nullptr) check_destination_view(plan.context, *dst);
    if (src != nullptr) check_source_view(plan.context, *src);
  } catch (...) {
    plan.exchange.sit_out();
    throw;
  }
  plan.exchange.start(dst, src);
}

std::optional<LocalPart> part_from(std::string_view name, const futhark_rt_view* view, const int64_t* origin,
                                   futhark_rt_type type) {
  if (view == nullptr) return std::nullopt;
  check_view(name, view);
  if (origin == nullptr && view->rank > 0) refuse("{}_origin is a null pointer", name);
  return LocalPart{{*view, type}, {origin, origin + view->rank}};
}

Request request_from(futhark_rt_context* context, const futhark_rt_mpi_desc* desc) {
  if (desc == nullptr) refuse("desc is a null pointer");
  check_size("desc", *desc);
  Request request{context,
                  part_from("dst", desc->dst, desc->dst_origin, desc->dst_type),
                  part_from("src", desc->src, desc->src_origin, desc->src_type),
                  std::nullopt,
                  desc->memory_limit,
                  desc->messages_only != 0};
  const futhark_rt_view* any = desc->dst != nullptr ? desc->dst : desc->src;
  if (desc->periods != nullptr && any != nullptr)
    request.periods.emplace(desc->periods, desc->periods + any->rank);
  return request;
}

}  // namespace
}  // namespace futhark_rt::mpi

using namespace futhark_rt::mpi;

futhark_rt_status futhark_rt_mpi_plan_new(futhark_rt_context* context, MPI_Comm comm,
                                          const futhark_rt_mpi_desc* desc, futhark_rt_mpi_plan** out) {
  if (out != nullptr) *out = nullptr;
  const auto make_request = [&] {
    if (out == nullptr) refuse("out is a null pointer");
    return request_from(context, desc);
  };
  return reported(context, [&] {
    *out = new futhark_rt_mpi_plan{context, {transport_over(comm), make_request}};
  });
}

futhark_rt_status futhark_rt_mpi_refuse(futhark_rt_context* context, MPI_Comm comm, const char* reason) {
  const auto make_request = [&]() -> Request { refuse("{}", reason != nullptr ? reason : "it gave up"); };
  return reported(context, [&] { wire_up(*transport_over(comm), make_request); });
}

futhark_rt_status futhark_rt_mpi_plan_run(futhark_rt_mpi_plan* plan) {
  return futhark_rt_mpi_plan_run_on(plan, nullptr, nullptr);
}

futhark_rt_status futhark_rt_mpi_plan_start(futhark_rt_mpi_plan* plan) {
  return futhark_rt_mpi_plan_start_on(plan, nullptr, nullptr);
}

futhark_rt_status futhark_rt_mpi_plan_run_on(futhark_rt_mpi_plan* plan, const futhark_rt_view* dst,
                                             const futhark_rt_view* src) {
  return with_plan(plan, [&](Exchange& exchange) {
    start_on(*plan, dst, src);
    exchange.wait();
  });
}

futhark_rt_status futhark_rt_mpi_plan_start_on(futhark_rt_mpi_plan* plan, const futhark_rt_view* dst,
                                               const futhark_rt_view* src) {
  return with_plan(plan, [&](Exchange&) { start_on(*plan, dst, src); });
}

futhark_rt_status futhark_rt_mpi_plan_test(futhark_rt_mpi_plan* plan, int* finished) {
  return with_plan(plan, [&](Exchange& exchange) {
    if (finished == nullptr) refuse("finished is a null pointer");
    *finished = 1;  // a run that throws has ended
    *finished = static_cast<int>(exchange.test());
  });
}

futhark_rt_status futhark_rt_mpi_plan_wait(futhark_rt_mpi_plan* plan) {
  return with_plan(plan, [](Exchange& exchange) { exchange.wait(); });
}

const char* futhark_rt_mpi_plan_describe(const futhark_rt_mpi_plan* plan) {
  return plan != nullptr ? plan->exchange.describe().c_str() : "";
}

void futhark_rt_mpi_plan_free(futhark_rt_mpi_plan* plan) {
  if (plan != nullptr) attempt([&] { plan->exchange.wait(); });
  delete plan;
}

void futhark_rt_mpi_plan_abandon(futhark_rt_mpi_plan* plan) { delete plan; }

futhark_rt_status futhark_rt_mpi_buffer_new(futhark_rt_context* context, size_t bytes,
                                            futhark_rt_buffer** out) {
  using Owner = std::shared_ptr<Window>;
  if (out != nullptr) *out = nullptr;
  return reported(context, [&] {
    auto owner = std::make_unique<Owner>(Window::create(bytes));
    const auto memory = reinterpret_cast<futhark_rt_handle>((*owner)->data());
    const auto release = [](void* user) { delete static_cast<Owner*>(user); };
    futhark_rt::detail::check(
        context, futhark_rt_buffer_adopt(context, FUTHARK_RT_HOST, memory, bytes, release, owner.get(), out));
    std::ignore = owner.release();
  });
}
