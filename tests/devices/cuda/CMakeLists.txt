# The same cases run twice: on a GPU if there is one, and on the stand-in, whose `open_driver` the
# linker takes instead of the library's.
add_library(copse-cuda-cases OBJECT
  kernels_test.cpp matrices_test.cpp plans_test.cpp training_test.cpp)
copse_compile_options(copse-cuda-cases)
target_link_libraries(copse-cuda-cases PUBLIC copse-op-cases copse-test-models)

copse_add_tests(gpu LABEL cuda gpu_test.cpp)
target_link_libraries(test-gpu PRIVATE copse-cuda-cases)

copse_add_tests(stand-in LABEL cuda
  exit_watch_test.cpp stand_in.cpp stand_in_kernels.cpp stand_in_test.cpp)
target_link_libraries(test-stand-in PRIVATE copse-cuda-cases tsl::robin_map)
target_include_directories(test-stand-in SYSTEM PRIVATE ${RANDOM123_INCLUDE_DIR})

add_test(NAME "cuda: the GPU scripts carry on after failures"
  COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/check-scripts)
set_tests_properties("cuda: the GPU scripts carry on after failures" PROPERTIES LABELS cuda)

if(COPSE_CUDA)
  add_test(NAME "cuda: no kernel spills registers"
    COMMAND ${CMAKE_COMMAND} -DREPORT=${PROJECT_BINARY_DIR}/devices/cuda/kernels.txt
      "-DARCHITECTURES=${COPSE_CUDA_ARCHITECTURES}" -P ${CMAKE_CURRENT_SOURCE_DIR}/check_spills.cmake)
  set_tests_properties("cuda: no kernel spills registers" PROPERTIES LABELS cuda)
endif()
