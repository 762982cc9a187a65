cmake_minimum_required(VERSION 3.22)

include(cmake/Version.cmake)
project(copse VERSION ${copse_version} DESCRIPTION "A runtime for dynamic batching" LANGUAGES CXX)

option(COPSE_BUILD_SAMPLES "Build the sample programs" ${PROJECT_IS_TOP_LEVEL})
option(COPSE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(COPSE_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(COPSE_PYTHON "Build the Python module" OFF)
option(COPSE_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(COPSE_TEST_PACKAGE "Test the package with an outside project" ${COPSE_INSTALL})
option(COPSE_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()

include(cmake/CompileOptions.cmake)

find_package(Boost CONFIG REQUIRED COMPONENTS context)

# It comes before robin-map is found, or nanobind would take the system's for its own, which is newer.
if(COPSE_PYTHON)
  add_subdirectory(python)
endif()

find_package(Eigen3 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(TBB CONFIG REQUIRED)
find_package(tsl-robin-map CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(UTFCPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)
include(cmake/Cuda.cmake)
include(cmake/Mpi.cmake)

add_library(copse)
add_library(copse::copse ALIAS copse)
copse_compile_options(copse)
# Sources stay compatible from one minor version to the next, but binaries do not.
set_target_properties(copse PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(copse PUBLIC cxx_std_20)
target_include_directories(copse
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(copse SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
target_link_libraries(copse PRIVATE
  Boost::context fmt::fmt hwy::hwy spdlog::spdlog TBB::tbb ZLIB::ZLIB
  $<BUILD_INTERFACE:Eigen3::Eigen>
  $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> $<BUILD_INTERFACE:tsl::robin_map>)

add_subdirectory(runtime)
add_subdirectory(ops)
add_subdirectory(devices)
add_subdirectory(scheduler)
add_subdirectory(nn)
add_subdirectory(io)
add_subdirectory(export)

if(COPSE_BUILD_SAMPLES)
  add_subdirectory(samples)
endif()

if(COPSE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(COPSE_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()

if(COPSE_UNITY_GROUPS)
  include(cmake/UnityBuild.cmake)
endif()

if(COPSE_INSTALL)
  include(cmake/Install.cmake)
  if(PROJECT_IS_TOP_LEVEL)
    include(cmake/Archives.cmake)
  endif()
endif()
