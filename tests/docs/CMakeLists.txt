# These tests include the C++ examples of the docs. The tutorial is a package test.
include(${PROJECT_SOURCE_DIR}/cmake/Examples.cmake)

set(examples ${CMAKE_CURRENT_BINARY_DIR}/examples)
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
foreach(page IN LISTS pages)
  cmake_path(GET page STEM name)
  copse_extract_examples(${page} ${examples}/${name})
endforeach()

copse_add_tests(docs
  coverage_test.cpp models_test.cpp reference_test.cpp running_test.cpp training_test.cpp)
# As system headers, the examples may leave a result unused, or shadow a name of the test's.
target_include_directories(test-docs SYSTEM PRIVATE ${examples})
target_link_libraries(test-docs PRIVATE Eigen3::Eigen)
target_compile_definitions(test-docs PRIVATE
  COPSE_EXAMPLES="${examples}" COPSE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
if(COPSE_MPI)
  target_link_libraries(test-docs PRIVATE copse::mpi)
  target_compile_definitions(test-docs PRIVATE COPSE_HAS_MPI)
endif()
