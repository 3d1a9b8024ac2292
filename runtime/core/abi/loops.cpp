// The C ABI: what the loops that the wrapper rewrites call.
#include <futhark_rt/glue/loop_calls.h>

#include "core/abi/boundary.hpp"
#include "core/loops/maths/maths.hpp"
#include "core/loops/moves.hpp"
#include "core/loops/run.hpp"

using namespace futhark_rt;
using namespace futhark_rt::core;

namespace {

void do_move(Context& c, const futhark_rt_move& move, const char* provenance) {
  // Between a program's loops the workers are awake, so smaller parts pay than in a copy on its own.
  constexpr int64_t kBytesPerThread = 48 << 10;
  const auto rank = static_cast<size_t>(move.rank);
  const lmad::Plan plan(move.element_bytes, {move.shape, rank}, {0, {move.dst_strides, rank}},
                        {0, {move.src_strides, rank}});
  const Place dst{false, reinterpret_cast<Handle>(move.dst)};
  const Place src{false, reinterpret_cast<Handle>(move.src)};
  if (c.events().active_sinks()) return c.copy({plan, dst, src, provenance});
  lmad::HostTuning tuning = c.tuning().for_host(plan);
  if (c.scheduler().runs_alone())
    tuning.bytes_per_thread = std::min(tuning.bytes_per_thread, kBytesPerThread);
  lmad::copy_on_host(plan, dst.pointer(), src.pointer(), {&c.host_kernels(), &c.scheduler(), tuning});
}

}  // namespace

void futhark_rt_expect_loops(futhark_rt_context* context, bool expected) {
  Context* c = started(context);
  if (c == nullptr) return;
  c->scheduler().expect_loops(expected);
  expected ? c->float_watch().enter() : c->float_watch().leave();
}

bool futhark_rt_runs_alone(futhark_rt_context* context) { return context->context->scheduler().runs_alone(); }

bool futhark_rt_try_moves(futhark_rt_context* context, futhark_rt_trial* trial, uint32_t call,
                          futhark_rt_sample* sample, const char* provenance, int count,
                          const futhark_rt_move* moves) {
  Context& c = *context->context;
  const std::span all(moves, static_cast<size_t>(count));
  if (!c.settings().adapt) return false;
  if (all.size() == 1 && clear_lazily(c.pool(false), all[0])) return true;
  int64_t bytes = 0;
  for (const futhark_rt_move& move : all) bytes += elements_of(move) * move.element_bytes;
  const int variant = pick_variant(c, *trial, bit_of(FUTHARK_RT_VARIANT_COPIES), call, bytes, *sample);
  if (sample->trial != nullptr) begin_sample(*sample, std::max<int64_t>(bytes, 1));
  if (variant == FUTHARK_RT_VARIANT_PLAIN || !are_independent(all)) return false;
  // Independent moves can be repeated, so the loop can still run after a failure.
  bool done = false;
  best_effort([&] {
    for (const futhark_rt_move& move : all)
      if (elements_of(move) != 0) do_move(c, move, provenance);
    done = true;
  });
  if (done && sample->trial != nullptr) end_sample(*sample);
  return done;
}

void futhark_rt_end_sample(futhark_rt_sample* sample) { end_sample(*sample); }

bool futhark_rt_advance(futhark_rt_run* run) { return advance(*run->context->context, *run); }

void futhark_rt_maths_f32(futhark_rt_maths function, float* values, int count) {
  maths::apply(function, values, count);
}
void futhark_rt_maths_f64(futhark_rt_maths function, double* values, int count) {
  maths::apply(function, values, count);
}
bool futhark_rt_has_one_sine() { return maths::has_one_sine(); }
