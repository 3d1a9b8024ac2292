#include <stdio.h>
#include <stdlib.h>

#include "columns.h"

int main(void) {
  struct futhark_context_config* config = futhark_context_config_new();
  struct futhark_context* context = futhark_context_new(config);
  struct futhark_i32_2d* matrix = futhark_new_i32_2d(context, (int32_t[]){1, 2, 3, 4, 5, 6}, 2, 3);
  struct futhark_i32_1d* result = NULL;
  int32_t sums[3];
  if (matrix == NULL || futhark_entry_column_sums(context, &result, matrix) != 0 ||
      futhark_values_i32_1d(context, result, sums) != 0 || futhark_context_sync(context) != 0) {
    fprintf(stderr, "%s", futhark_context_get_error(context));
    return 1;
  }
  printf("column sums: %d %d %d\n", sums[0], sums[1], sums[2]);
  futhark_free_i32_1d(context, result);
  futhark_free_i32_2d(context, matrix);
  futhark_context_free(context);
  futhark_context_config_free(config);
  return sums[0] != 5 || sums[1] != 7 || sums[2] != 9;
}
