include(CMakePackageConfigHelpers)

set(installed futhark_rt futhark_rt_p4a futhark-rt-cc futhark-rt)
if(FUTHARK_RT_SHARED)
  list(APPEND installed futhark_rt_shared)
endif()
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/futhark_rt)

install(TARGETS ${installed} EXPORT futhark_rt)
install(DIRECTORY include/futhark_rt TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(EXPORT futhark_rt NAMESPACE futhark_rt:: FILE futhark_rtTargets.cmake DESTINATION ${package_dir})
# A project is built again against what it finds, and its source keeps working in later releases.
write_basic_package_version_file(futhark_rtConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/futhark_rtConfig.cmake cmake/FutharkLibrary.cmake
        "${PROJECT_BINARY_DIR}/futhark_rtConfigVersion.cmake" DESTINATION ${package_dir})

file(RELATIVE_PATH pkgconfig_to_include "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/futhark_rt.pc.in futhark_rt.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/futhark_rt.pc" DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# Apart from the rest, so that a project that does not use it needs no MPI.
if(FUTHARK_RT_HAS_MPI)
  install(TARGETS futhark_rt_mpi EXPORT futhark_rt_mpi)
  install(EXPORT futhark_rt_mpi NAMESPACE futhark_rt:: FILE futhark_rtMpiTargets.cmake DESTINATION ${package_dir})
  configure_file(cmake/futhark_rt_mpi.pc.in futhark_rt_mpi.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/futhark_rt_mpi.pc" DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_NAME futhark-rt)
  include(CPack)
endif()
