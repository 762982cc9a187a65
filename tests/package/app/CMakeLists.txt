# An application that knows Copse only as a package. It leaves the language standard to Copse.
cmake_minimum_required(VERSION 3.22)
project(app LANGUAGES CXX)

if(COPSE_REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(copse GIT_REPOSITORY ${COPSE_REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(copse)
  include(check_unchanged.cmake)
else()
  # The first release, for which every later one must do.
  find_package(copse 1.0 CONFIG REQUIRED COMPONENTS ${COPSE_COMPONENTS})
endif()

add_executable(app main.cpp)
target_link_libraries(app PRIVATE copse::copse)
# The tests look up the compile command of main.cpp.
set_target_properties(app PROPERTIES UNITY_BUILD OFF)

if(COPSE_COMPONENTS STREQUAL "mpi")
  add_executable(ranks ranks.cpp)
  target_link_libraries(ranks PRIVATE copse::mpi)
endif()
