find_package(doctest CONFIG REQUIRED)
find_package(Eigen3 CONFIG REQUIRED)
include(doctest)

add_library(copse-test-main STATIC support/main.cpp)
copse_compile_options(copse-test-main)
target_include_directories(copse-test-main PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(copse-test-main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_link_libraries(copse-test-main PUBLIC copse::copse doctest::doctest fmt::fmt TBB::tbb)

# One program per area. Each of its cases is a CTest test with the area as its label.
function(copse_add_tests area)
  add_executable(test-${area} ${ARGN})
  copse_compile_options(test-${area})
  target_link_libraries(test-${area} PRIVATE copse-test-main)
  doctest_discover_tests(test-${area} TEST_PREFIX "${area}: " ADD_LABELS 0
    PROPERTIES LABELS ${area} TIMEOUT 900 SKIP_REGULAR_EXPRESSION "SKIPPED:")
endfunction()

add_subdirectory(runtime)
add_subdirectory(io)

if(COPSE_TEST_PACKAGE)
  add_subdirectory(package)
endif()
