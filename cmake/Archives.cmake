# What `cpack` makes of the install tree: a .tar.gz, and a .deb where Debian's tools are present.
set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_CONTACT "The Copse developers")
set(CPACK_PACKAGE_DESCRIPTION
  "Copse records a model that is written for one sample, and runs many samples
of different shapes as one batch. This package has the C++ library, its
headers, its CMake configuration and the program copse-tree-lstm.")
set(CPACK_PACKAGE_FILE_NAME copse-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/\\.git(/|$)" "^${PROJECT_SOURCE_DIR}/build/")

find_program(COPSE_DPKG_SHLIBDEPS dpkg-shlibdeps)
if(COPSE_DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libeigen3-dev)
if(copse_library_type STREQUAL "STATIC_LIBRARY")
  # The packages that copse-config.cmake looks for.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "libboost-context-dev, libfmt-dev, libhwy-dev, libspdlog-dev, libtbb-dev, zlib1g-dev")
else()
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
endif()

include(CPack)
