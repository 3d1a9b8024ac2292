cmake_minimum_required(VERSION 3.22)
project(futhark_rt VERSION 0.1.0 LANGUAGES C CXX)

include(GNUInstallDirs)

option(FUTHARK_RT_CUDA "Build the CUDA backend if the toolkit is found" ON)
option(FUTHARK_RT_SHARED "Also build a shared library" OFF)
option(FUTHARK_RT_TESTS "Build the tests and examples" OFF)
option(FUTHARK_RT_WERROR "Treat warnings as errors" ${FUTHARK_RT_TESTS})

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  add_compile_options(-Wall -Wextra $<$<BOOL:${FUTHARK_RT_WERROR}>:-Werror>)
endif()

# The build tree is laid out like an installation, so futhark-rt-cc works from either.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "$<1:${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR}>")
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY "$<1:${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR}>")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_ARCHIVE_OUTPUT_DIRECTORY}")
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_INCLUDEDIR}")
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/include/futhark_rt"
     "${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_INCLUDEDIR}/futhark_rt" SYMBOLIC)

include(cmake/Dependencies.cmake)
include(cmake/Embed.cmake)
include(cmake/FutharkLibrary.cmake)
include(cmake/Unity.cmake)

add_subdirectory(runtime)
add_subdirectory(tools)
include(cmake/Install.cmake)

if(FUTHARK_RT_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
