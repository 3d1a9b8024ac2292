// Times the loops of overheads.fut in two contexts that take turns, one of them recording. Built like
// overheads.c. Prints the median microseconds a step of each, and the quartiles of their ratio.
#define _GNU_SOURCE
#include "driver.h"

enum { kRounds = 101, kLength = 100000, kRoundMicroseconds = 30000 };

static int ascending(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static void compare(const char* name, loop_entry* entry, struct futhark_context* contexts[2]) {
  static const int32_t data[kLength];
  struct futhark_i32_1d* in[2];
  for (int on = 0; on < 2; on++) {
    in[on] = futhark_new_i32_1d(contexts[on], data, kLength);
    us_per_step(contexts[on], entry, 100, in[on]);
  }
  const int64_t count = 1 + (int64_t)(kRoundMicroseconds / us_per_step(contexts[0], entry, 100, in[0]));
  double times[2][kRounds], ratios[kRounds];
  for (int round = 0; round < kRounds; round++) {
    for (int turn = 0; turn < 2; turn++) {
      const int on = (round + turn) % 2;
      times[on][round] = us_per_step(contexts[on], entry, count, in[on]);
    }
    ratios[round] = times[1][round] / times[0][round];
  }
  for (int on = 0; on < 2; on++) {
    futhark_free_i32_1d(contexts[on], in[on]);
    qsort(times[on], kRounds, sizeof(double), ascending);
  }
  qsort(ratios, kRounds, sizeof(double), ascending);
  printf("%s_%d\toff %.2f\ton %.2f\tratio %.3f (%.3f to %.3f)\n", name, kLength, times[0][kRounds / 2],
         times[1][kRounds / 2], ratios[kRounds / 2], ratios[kRounds / 4], ratios[3 * kRounds / 4]);
}

int main(void) {
  setenv("FUTHARK_RT_PROFILE_LIMIT", "1000000000", 1);  // a dropped event would cost less
  struct futhark_context_config* configs[2] = {new_config(), new_config()};
  futhark_context_config_set_profiling(configs[1], 1);
  struct futhark_context* contexts[2] = {new_context(configs[0]), new_context(configs[1])};
  compare("steps", futhark_entry_steps, contexts);
  compare("converge", futhark_entry_converge, contexts);
  for (int on = 0; on < 2; on++) {
    futhark_context_free(contexts[on]);
    futhark_context_config_free(configs[on]);
  }
}
