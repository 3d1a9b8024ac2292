# The host kernels, once for each instruction set. runtime/lmad/host/isa.cpp tests the CPU for the same flags.
set(flags_portable -DFUTHARK_RT_PORTABLE=1)
set(flags_sse4 -msse4.2)
set(flags_avx2 -mavx2 -mbmi -mbmi2 -mfma -mf16c)
set(flags_avx512 ${flags_avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
set(flags_avx512vbmi ${flags_avx512} -mavx512vbmi)
# Highway marks its NEON functions as needing this. None that we call uses a cryptographic instruction.
set(flags_neon -march=armv8-a+crypto)

# The conversion loops gain nothing from these sets, and take another's.
set(converters_sse4 portable)
set(converters_neon portable)
set(converters_avx512vbmi avx512)

set(sets portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND sets sse4 avx2 avx512 avx512vbmi)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  list(APPEND sets neon)
endif()

# GCC vectorises a comparison of floats only if it need not trap. Sanitizers would multiply the time to compile
# loops that do nothing but step through two arrays.
set_source_files_properties(lmad/host/converters.cpp PROPERTIES COMPILE_OPTIONS
                            "-ftree-vectorize;-fno-trapping-math;-fno-sanitize=all;-g0")

# These checks on the unrolled kernels would make them four times as slow to compile. Accesses are still checked.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
  set_source_files_properties(lmad/host/kernels.cpp PROPERTIES COMPILE_OPTIONS
                              "-fno-sanitize=null,alignment,pointer-overflow,object-size,vptr;-fno-sanitize-address-use-after-scope")
endif()

foreach(isa IN LISTS sets)
  add_library(futhark_rt_${isa} OBJECT lmad/host/kernels.cpp)
  if(NOT DEFINED converters_${isa})
    set(converters_${isa} ${isa})
    target_sources(futhark_rt_${isa} PRIVATE lmad/host/converters.cpp)
  endif()
  if(isa MATCHES "^(avx2|avx512|neon)$")
    target_sources(futhark_rt_${isa} PRIVATE core/loops/maths/kernels.cpp)
    set_source_files_properties(core/loops/maths/kernels.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
  endif()
  target_compile_definitions(futhark_rt_${isa} PRIVATE FUTHARK_RT_CONVERTERS=convert_loop_${converters_${isa}})
  target_include_directories(futhark_rt_${isa} PRIVATE . ../include)
  target_link_libraries(futhark_rt_${isa} PRIVATE futhark_rt_headers_only)
  # Highway's assertions would need its library.
  target_compile_definitions(futhark_rt_${isa} PRIVATE FUTHARK_RT_ISA=${isa} HWY_COMPILE_ONLY_STATIC
                             HWY_DISABLE_PCLMUL_AES HWY_IS_DEBUG_BUILD=0)
  target_compile_options(futhark_rt_${isa} PRIVATE -O2 ${flags_${isa}})
  list(APPEND host_kernel_objects $<TARGET_OBJECTS:futhark_rt_${isa}>)
endforeach()
