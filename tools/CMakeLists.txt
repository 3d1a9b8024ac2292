file(RELATIVE_PATH bin_to_include "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")

file(GLOB_RECURSE wrapper CONFIGURE_DEPENDS cc/*.cpp)
list(FILTER wrapper EXCLUDE REGEX "/cc/main.cpp$")
add_library(futhark_rt_rewriter OBJECT ${wrapper})
futhark_rt_unity(futhark_rt_rewriter)
# runtime/ for os/, and so that the wrapper and the library agree on where the CUDA toolkit is.
target_include_directories(futhark_rt_rewriter PUBLIC . ../runtime)
target_link_libraries(futhark_rt_rewriter PUBLIC futhark_rt_cpu_passes)
target_compile_definitions(futhark_rt_rewriter PUBLIC FUTHARK_RT_BIN_TO_INCLUDE="${bin_to_include}"
                           FUTHARK_RT_BIN_TO_LIB="${bin_to_lib}")

add_executable(futhark-rt-cc cc/main.cpp)
add_executable(futhark_rt::cc ALIAS futhark-rt-cc)
set_target_properties(futhark-rt-cc PROPERTIES EXPORT_NAME cc)
target_link_libraries(futhark-rt-cc PRIVATE futhark_rt_rewriter)
add_dependencies(futhark-rt-cc futhark_rt)
# For link-time optimisation, CMake looks for archivers whose names start as the compiler's does.
foreach(tool gcc-ar gcc-ranlib llvm-ar llvm-ranlib)
  set(archiver "${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR}/futhark-rt-${tool}")
  configure_file(cc/archiver "${archiver}" COPYONLY)
  if(FUTHARK_RT_INSTALL)
    install(PROGRAMS "${archiver}" TYPE BIN)
  endif()
endforeach()

file(GLOB_RECURSE commands CONFIGURE_DEPENDS cli/*.cpp report/*.cpp cc/scratch.cpp)
list(FILTER commands EXCLUDE REGEX "/cli/main.cpp$")
add_library(futhark_rt_commands OBJECT ${commands})
# runtime/ for the search and the store, since a program is tuned without opening its device here.
target_include_directories(futhark_rt_commands PUBLIC . PRIVATE ../runtime)
target_link_libraries(futhark_rt_commands PUBLIC futhark_rt futhark_rt_cpu_passes futhark_rt_gpu_passes)
futhark_rt_unity(futhark_rt_commands)
# At its usual limits GCC leaves several calls in the JSON parser's loop over bytes, a third of a big report's time.
set(inline_more --param=inline-unit-growth=300 --param=max-inline-insns-auto=100 --param=max-inline-insns-single=400)
set_source_files_properties(report/reader.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS
                            "$<$<AND:$<CXX_COMPILER_ID:GNU>,$<CONFIG:Release>>:${inline_more}>")
file(GLOB resources CONFIGURE_DEPENDS ../bench/*.tsv report/*.html report/*.js report/*.css)
futhark_rt_embed(futhark_rt_commands ${resources})

add_executable(futhark-rt cli/main.cpp)
add_executable(futhark_rt::futhark-rt ALIAS futhark-rt)
target_link_libraries(futhark-rt PRIVATE futhark_rt_commands)
if(NOT PROJECT_IS_TOP_LEVEL AND NOT FUTHARK_RT_INSTALL)
  # A project that fetched this one builds the command only if it asks for the target.
  set_target_properties(futhark-rt futhark_rt_commands PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
