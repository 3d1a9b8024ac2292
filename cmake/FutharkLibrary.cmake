# futhark_rt_add_library(<target> <file.fut> [BACKEND c|multicore|opencl|cuda] [DEPENDS <imported .fut files>...])
#
# A static library of a Futhark program on futhark-rt. Its users include "<file>.h". The compiler is
# FUTHARK_EXECUTABLE, which defaults to $FUTHARK and then to the `futhark` on PATH.
function(futhark_rt_add_library target source)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" BACKEND DEPENDS)
  if(NOT arg_BACKEND)
    set(arg_BACKEND multicore)
  endif()
  find_program(FUTHARK_EXECUTABLE NAMES "$ENV{FUTHARK}" futhark REQUIRED)
  cmake_path(ABSOLUTE_PATH source)
  cmake_path(GET source STEM LAST_ONLY name)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.futhark")
  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(
    OUTPUT "${folder}/${name}.rt.c" "${folder}/${name}.h"
    COMMAND "${FUTHARK_EXECUTABLE}" ${arg_BACKEND} --library "${source}" -o "${folder}/${name}"
    COMMAND futhark_rt::cc --rewrite "${folder}/${name}.c" -o "${folder}/${name}.rt.c"
    DEPENDS "${source}" ${arg_DEPENDS} futhark_rt::cc
    VERBATIM)
  add_library(${target} STATIC "${folder}/${name}.rt.c" "${folder}/${name}.h")
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON C_STANDARD 99 C_EXTENSIONS OFF)
  # Nobody can act on a warning in generated code.
  target_compile_options(${target} PRIVATE -w)
  target_include_directories(${target} SYSTEM PUBLIC "${folder}")
  target_link_libraries(${target} PUBLIC futhark_rt::futhark_rt)
  if(arg_BACKEND STREQUAL cuda)
    find_path(FUTHARK_RT_CUDA_INCLUDE nvrtc.h HINTS ENV CUDA_HOME ENV CUDA_PATH ENV CUDA_ROOT
              PATHS /usr/local/cuda /opt/cuda PATH_SUFFIXES include REQUIRED)
    target_include_directories(${target} SYSTEM PUBLIC "${FUTHARK_RT_CUDA_INCLUDE}")
  endif()
endfunction()
