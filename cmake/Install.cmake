# What `cmake --install` lays out. Every path in it is relative, so the tree can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

get_target_property(copse_library_type copse TYPE)
set(copse_config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/copse)

install(TARGETS copse EXPORT copse-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/copse TYPE INCLUDE FILES_MATCHING PATTERN "*.h")

if(COPSE_MPI)
  install(TARGETS copse-mpi EXPORT copse-mpi-targets)
  install(EXPORT copse-mpi-targets NAMESPACE copse:: DESTINATION ${copse_config_dir})
endif()

if(TARGET copse-tree-lstm)
  if(copse_library_type STREQUAL "SHARED_LIBRARY")
    cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR
      BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR} OUTPUT_VARIABLE copse_bin_to_lib)
    set_property(TARGET copse-tree-lstm APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${copse_bin_to_lib}")
  endif()
  install(TARGETS copse-tree-lstm)
endif()

install(EXPORT copse-targets NAMESPACE copse:: DESTINATION ${copse_config_dir})
configure_file(${CMAKE_CURRENT_LIST_DIR}/copse-config.cmake.in package/copse-config.cmake @ONLY)
write_basic_package_version_file(package/copse-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES
  ${PROJECT_BINARY_DIR}/package/copse-config.cmake
  ${PROJECT_BINARY_DIR}/package/copse-config-version.cmake
  DESTINATION ${copse_config_dir})
