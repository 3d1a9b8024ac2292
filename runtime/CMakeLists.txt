include(../cmake/HostKernels.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS lmad/*.cpp core/*.cpp backends/*.cpp)
list(FILTER sources EXCLUDE REGEX "/lmad/host/(kernels|converters).cpp$|/maths/kernels.cpp$|/backends/cuda/absent.cpp$")
if(NOT FUTHARK_RT_HAS_CUDA)
  list(FILTER sources EXCLUDE REGEX "/backends/cuda/[a-z_]+.cpp$")
  list(APPEND sources backends/cuda/absent.cpp)
endif()

add_library(futhark_rt_objects OBJECT ${sources})
target_include_directories(futhark_rt_objects PRIVATE . ../include)
target_link_libraries(futhark_rt_objects PRIVATE futhark_rt_headers_only)
target_compile_definitions(futhark_rt_objects PRIVATE FUTHARK_RT_VERSION="${PROJECT_VERSION}")
# Release builds are timed, so they leave the invariants out even with the tests on.
if(FUTHARK_RT_TESTS)
  target_compile_definitions(futhark_rt_headers_only INTERFACE
                             $<$<NOT:$<CONFIG:Release>>:FUTHARK_RT_CHECK_INVARIANTS>)
endif()
futhark_rt_unity(futhark_rt_objects)
futhark_rt_embed(futhark_rt_objects lmad/device/arguments.h lmad/device/prelude.cl lmad/device/direct.cl
                 lmad/device/tile.cl lmad/device/convert.cl backends/gpu/queue/stamps.cl
                 backends/gpu/rebuild/variants.cl backends/gpu/rebuild/quotients.cl
                 backends/gpu/rebuild/shared.cl
                 backends/cuda/small_transfers.cl)
include(../cmake/BackgroundCompiler.cmake)

function(futhark_rt_add_runtime target kind exported_as)
  add_library(${target} ${kind} $<TARGET_OBJECTS:futhark_rt_objects> ${host_kernel_objects}
              $<TARGET_OBJECTS:futhark_rt_ir> $<TARGET_OBJECTS:futhark_rt_gpu_passes>
              $<TARGET_OBJECTS:futhark_rt_embedded_compiler>)
  add_library(futhark_rt::${exported_as} ALIAS ${target})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME futhark_rt EXPORT_NAME ${exported_as} LINKER_LANGUAGE CXX)
  target_include_directories(${target} INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  # As flags, since a bare name would mean a user's target of that name. stdc++ is for projects that enable only C.
  target_link_libraries(${target} INTERFACE -lm -pthread PRIVATE -lstdc++ -ldl -pthread)
endfunction()

futhark_rt_add_runtime(futhark_rt STATIC futhark_rt)
target_link_options(futhark_rt INTERFACE "LINKER:--exclude-libs,libfuthark_rt.a")
if(FUTHARK_RT_SHARED)
  futhark_rt_add_runtime(futhark_rt_shared SHARED shared)
  # Structs may change with each minor release, so the loader must not take one for another.
  set_target_properties(futhark_rt_shared PROPERTIES VERSION ${PROJECT_VERSION}
                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  target_link_options(futhark_rt_shared PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
endif()

add_library(futhark_rt_p4a STATIC p4a/p4a.cpp)
add_library(futhark_rt::p4a ALIAS futhark_rt_p4a)
set_target_properties(futhark_rt_p4a PROPERTIES EXPORT_NAME p4a)
target_link_libraries(futhark_rt_p4a PUBLIC futhark_rt)
