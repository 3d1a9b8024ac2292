include("${CMAKE_CURRENT_LIST_DIR}/futhark_rtTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/FutharkLibrary.cmake")
