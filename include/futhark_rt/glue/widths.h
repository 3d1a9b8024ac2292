/* Defines the vectors of each width when the first variant asks for them. */
#if defined(FUTHARK_RT_GLUE_WANTS_NARROW) && !defined(FUTHARK_RT_GLUE_NARROW_VARIANT)
#define FUTHARK_RT_GLUE_NARROW_VARIANT FUTHARK_RT_GLUE_AVX2 FUTHARK_RT_GLUE_VARIANT
#define FUTHARK_RT_V(name) futhark_rt_n_##name
#define FUTHARK_RT_V_LANES FUTHARK_RT_GLUE_NARROW
#include <futhark_rt/glue/vectors.h>
#endif

#if defined(FUTHARK_RT_GLUE_WANTS_WIDE) && !defined(FUTHARK_RT_GLUE_WIDE_VARIANT)
#define FUTHARK_RT_GLUE_WIDE_VARIANT FUTHARK_RT_GLUE_AVX512 FUTHARK_RT_GLUE_VARIANT
#define FUTHARK_RT_V(name) futhark_rt_w_##name
#define FUTHARK_RT_V_LANES FUTHARK_RT_GLUE_WIDE
#include <futhark_rt/glue/vectors.h>
#endif
