/* Prints whether the driver optimises an OpenCL kernel that holds the given statement. */
#include <futhark_rt/futhark_rt.h>
#include <stdio.h>

int main(int argc, char** argv) {
  futhark_rt_context* context = NULL;
  futhark_rt_module* module = NULL;
  futhark_rt_kernel* kernel = NULL;
  char source[200];
  const futhark_rt_module_desc desc = {.struct_size = sizeof desc, .source = source};
  if (argc != 2 || futhark_rt_context_new(NULL, &context) != FUTHARK_RT_OK) return 2;
  snprintf(source, sizeof source,
           "#ifndef __OPTIMIZE__\n#define fast slow\n#endif\n__kernel void fast() { %s }", argv[1]);
  if (futhark_rt_module_new(context, &desc, &module) != FUTHARK_RT_OK) return 2;
  printf("%d", futhark_rt_module_kernel(module, "fast", &kernel) == FUTHARK_RT_OK);
  futhark_rt_module_free(module);
  futhark_rt_context_free(context);
  return 0;
}
