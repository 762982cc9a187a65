# The libraries have NVIDIA's file names, in a folder that only these tests put on the library path.
function(copse_add_mock name version)
  add_library(copse-mock-${name} SHARED lib${name}.cpp)
  copse_compile_options(copse-mock-${name})
  target_include_directories(copse-mock-${name} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  set_target_properties(copse-mock-${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

copse_add_mock(cuda 1)
target_sources(copse-mock-cuda PRIVATE
  ${PROJECT_SOURCE_DIR}/runtime/support/fail.cpp ${PROJECT_SOURCE_DIR}/runtime/tensors/half.cpp)
target_link_libraries(copse-mock-cuda PUBLIC copse-stand-in PRIVATE Eigen3::Eigen)
copse_add_mock(cublas ${CUDAToolkit_VERSION_MAJOR})
target_link_libraries(copse-mock-cublas PRIVATE copse-mock-cuda)

# The slowest cases add nothing about the calls.
add_test(NAME "cuda: the cases pass through the real loader, with mock libraries"
  COMMAND test-gpu "--test-case-exclude=random graphs*,kernels hold*,cells give*")
set_tests_properties("cuda: the cases pass through the real loader, with mock libraries" PROPERTIES
  LABELS cuda TIMEOUT 900 ENVIRONMENT COPSE_REQUIRE_GPU=1
  ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${CMAKE_CURRENT_BINARY_DIR})
