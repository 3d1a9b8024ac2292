// Takes one execution of a loop through its variants, its plain code and its trial.
#pragma once

#include <string>

#include "core/loops/variant_trial.hpp"

namespace futhark_rt::core {

class Services;

// The variant for the next stretch of work, of those that were `built`. Sets `sample.trial` if that is to be
// timed.
int pick_variant(Services& services, futhark_rt_trial& trial, VariantSet built, uint32_t call,
                 int64_t iterations, futhark_rt_sample& sample) noexcept;
void begin_sample(futhark_rt_sample& sample, int64_t iterations) noexcept;
void end_sample(futhark_rt_sample& sample) noexcept;

// As futhark_rt_advance().
bool advance(Services& services, futhark_rt_run& run) noexcept;

// The names of the variants that this thread has run, outside trials, since it last asked.
std::string take_variants_run();

}  // namespace futhark_rt::core
