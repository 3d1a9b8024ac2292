find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

find_path(FUTHARK_RT_FFI_INCLUDE ffi.h)
if(NOT FUTHARK_RT_FFI_INCLUDE)
  message(FATAL_ERROR "The Python module needs <ffi.h>: install libffi-dev, or run tools/install-deps")
endif()
# Debian's position-independent archive, where there is one, leaves the wheel with one need fewer.
find_library(FUTHARK_RT_FFI NAMES ffi_pic ffi REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
# The stable ABI is taken from Python 3.12, where nanobind can do with it.
nanobind_add_module(futhark_rt_python NB_SUPPRESS_WARNINGS NOMINSIZE STABLE_ABI ${sources})
futhark_rt_unity(futhark_rt_python)
target_compile_options(futhark_rt_python PRIVATE $<$<CONFIG:Release>:-O2>)
target_include_directories(futhark_rt_python SYSTEM PRIVATE "${FUTHARK_RT_FFI_INCLUDE}")
target_link_libraries(futhark_rt_python PRIVATE futhark_rt "${FUTHARK_RT_FFI}")
target_link_options(futhark_rt_python PRIVATE LINKER:--exclude-libs,ALL)
add_dependencies(futhark_rt_python futhark-rt-cc)

# The build tree holds the package as a wheel does: PYTHONPATH=BUILD/python finds it.
set(package "${CMAKE_CURRENT_BINARY_DIR}/futhark_rt")
set_target_properties(futhark_rt_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY "$<1:${package}>")
file(MAKE_DIRECTORY "${package}")
file(GLOB modules CONFIGURE_DEPENDS futhark_rt/*.py futhark_rt/*.pyi futhark_rt/py.typed)
foreach(path IN LISTS modules ITEMS "${CMAKE_CURRENT_SOURCE_DIR}/futhark_rt/_ops" "${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR}")
  cmake_path(GET path FILENAME name)
  file(CREATE_LINK "${path}" "${package}/${name}" SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS futhark_rt_python LIBRARY DESTINATION .)
endif()
