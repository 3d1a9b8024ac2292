// Preloaded, it fills each of PoCL's buffers with bytes of its own, so that a stray copy between two shows.
#define _GNU_SOURCE
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

int posix_memalign(void** memory, size_t alignment, size_t bytes) {
  static _Atomic int count;
  *memory = memalign(alignment, bytes);
  if (*memory == NULL) return ENOMEM;
  memset(*memory, ++count, bytes);
  return 0;
}
