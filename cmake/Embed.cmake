# Makes each file available to `target` as embedded::NAME_EXT, through "embedded/NAME.EXT.hpp".
function(futhark_rt_embed target)
  foreach(file IN LISTS ARGN)
    cmake_path(GET file FILENAME name)
    string(MAKE_C_IDENTIFIER "${name}" identifier)
    file(READ "${file}" text)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
    file(CONFIGURE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/embedded/${name}.hpp" @ONLY CONTENT [[
#pragma once
namespace embedded {
inline constexpr const char* @identifier@ = R"embedded(@text@)embedded";
}
]])
  endforeach()
  target_include_directories(${target} SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
endfunction()
