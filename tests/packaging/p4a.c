#include <futhark_rt/p4a.h>

int main(void) {
  const int in[4] = {1, 2, 3, 4};
  int out = 0;
  void* accel = NULL;
  P4A_accel_malloc(&accel, sizeof out);
  P4A_copy_to_accel_2d(sizeof out, 2, 2, 1, 1, 1, 0, in, accel);
  P4A_copy_from_accel(sizeof out, &out, accel);
  P4A_accel_free(accel);
  return out != 3;
}
