# Compiles each folder of a target as one unit. With header-only dependencies that is several times faster than
# file by file, for the linter too. Sources in `target` still compile on their own with -DFUTHARK_RT_UNITY=OFF.
option(FUTHARK_RT_UNITY "Compile each folder as one unit" ON)

function(futhark_rt_unity target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${FUTHARK_RT_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${group}")
  endforeach()
endfunction()
