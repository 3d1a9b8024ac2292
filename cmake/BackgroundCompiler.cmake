# Builds the background compiler from the parts of the library that it uses, and embeds it in an object.
target_compile_options(futhark_rt_objects PRIVATE -ffunction-sections -fdata-sections)
add_executable(futhark_rt_compiler ../tools/jit/main.cpp $<TARGET_OBJECTS:futhark_rt_objects> ${host_kernel_objects})
target_include_directories(futhark_rt_compiler PRIVATE . ../include)
target_link_libraries(futhark_rt_compiler PRIVATE futhark_rt_gpu_passes ${CMAKE_DL_LIBS} -pthread)
target_link_options(futhark_rt_compiler PRIVATE LINKER:--gc-sections -s)
set(compiler_file "${CMAKE_CURRENT_BINARY_DIR}/compiler.bin")
add_custom_command(OUTPUT "${compiler_file}" DEPENDS futhark_rt_compiler VERBATIM
                   COMMAND "${CMAKE_COMMAND}" -E copy $<TARGET_FILE:futhark_rt_compiler> "${compiler_file}")
set_target_properties(futhark_rt_compiler PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_library(futhark_rt_embedded_compiler OBJECT ../tools/jit/embedded.cpp "${compiler_file}")
target_compile_definitions(futhark_rt_embedded_compiler PRIVATE FUTHARK_RT_COMPILER_FILE="${compiler_file}")
# Neither ccache nor link-time optimisation knows what the assembler reads.
target_compile_options(futhark_rt_embedded_compiler PRIVATE -fno-lto)
set_target_properties(futhark_rt_embedded_compiler PROPERTIES CXX_COMPILER_LAUNCHER "")
set_source_files_properties(../tools/jit/embedded.cpp PROPERTIES OBJECT_DEPENDS "${compiler_file}")
