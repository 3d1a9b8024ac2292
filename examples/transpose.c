/* A transposition on the host, and an upload of every other row. FUTHARK_RT_BACKEND picks the backend. */
#include <futhark_rt/futhark_rt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static futhark_rt_context* context;

static void check(futhark_rt_status status) {
  if (status == FUTHARK_RT_OK) return;
  fprintf(stderr, "%s\n", futhark_rt_take_error(context));
  exit(1);
}

static futhark_rt_buffer* wrap(void* memory, size_t bytes) {
  futhark_rt_buffer* buffer = NULL;
  check(futhark_rt_buffer_wrap(context, FUTHARK_RT_HOST, (futhark_rt_handle)memory, bytes, &buffer));
  return buffer;
}

static futhark_rt_view matrix(futhark_rt_buffer* buffer, int64_t rows, int64_t columns) {
  futhark_rt_view view = {.struct_size = sizeof view};
  check(futhark_rt_view_dense(&view, buffer, sizeof(int), 2, (int64_t[]){rows, columns}));
  return view;
}

int main(void) {
  int in[3][2] = {{1, 2}, {3, 4}, {5, 6}};
  int out[6] = {0};
  check(futhark_rt_context_new(NULL, &context));
  futhark_rt_buffer* from = wrap(in, sizeof in);
  futhark_rt_buffer* to = wrap(out, sizeof out);

  futhark_rt_view src = matrix(from, 3, 2);
  futhark_rt_view dst = matrix(to, 2, 3);
  check(futhark_rt_view_permute(&src, (int[]){1, 0}));
  check(futhark_rt_copy(context, &dst, &src));
  printf("transposed: %d %d %d / %d %d %d\n", out[0], out[1], out[2], out[3], out[4], out[5]);
  int wrong = memcmp(out, (int[]){1, 3, 5, 2, 4, 6}, sizeof out) != 0;

  futhark_rt_buffer* device = NULL;
  check(futhark_rt_buffer_new(context, FUTHARK_RT_DEVICE, 4 * sizeof(int), &device));
  const futhark_rt_view packed = matrix(device, 2, 2);
  src = matrix(from, 3, 2);
  dst = matrix(to, 2, 2);
  check(futhark_rt_view_slice(&src, 0, 0, 2, 2));
  check(futhark_rt_copy(context, &packed, &src));
  check(futhark_rt_copy(context, &dst, &packed));
  printf("every other row: %d %d / %d %d\n", out[0], out[1], out[2], out[3]);
  wrong |= memcmp(out, (int[]){1, 2, 5, 6}, 4 * sizeof(int)) != 0;

  futhark_rt_buffer_free(device);
  futhark_rt_buffer_free(to);
  futhark_rt_buffer_free(from);
  futhark_rt_context_free(context);
  return wrong;
}
