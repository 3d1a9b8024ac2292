# A Futhark library in a CMake project. This folder also builds on its own, against an installed futhark-rt.
cmake_minimum_required(VERSION 3.22)
project(futhark_library C)

if(NOT TARGET futhark_rt::futhark_rt)
  find_package(futhark_rt REQUIRED)
endif()

futhark_rt_add_library(columns columns.fut BACKEND multicore)

add_executable(example_futhark_library main.c)
target_link_libraries(example_futhark_library PRIVATE columns)
