# The same cases run twice: on a GPU if there is one, and on the stand-in, whose `open_driver` the
# linker takes instead of the library's.
add_library(copse-cuda-cases OBJECT
  kernels_test.cpp matrices_test.cpp plans_test.cpp training_test.cpp)
copse_compile_options(copse-cuda-cases)
target_link_libraries(copse-cuda-cases PUBLIC copse-op-cases copse-test-models)

copse_add_tests(gpu LABEL cuda gpu_test.cpp)
target_link_libraries(test-gpu PRIVATE copse-cuda-cases)

add_library(copse-stand-in OBJECT stand_in.cpp stand_in_kernels.cpp)
copse_compile_options(copse-stand-in)
target_compile_features(copse-stand-in PUBLIC cxx_std_20)
target_compile_options(copse-stand-in PRIVATE $<IF:$<CONFIG:Debug>,-Og,-O1>)
target_include_directories(copse-stand-in PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(copse-stand-in PUBLIC fmt::fmt)

copse_add_tests(stand-in LABEL cuda exit_watch_test.cpp stand_in_driver.cpp stand_in_test.cpp)
target_link_libraries(test-stand-in PRIVATE copse-cuda-cases copse-stand-in tsl::robin_map)

add_test(NAME "cuda: the GPU scripts carry on after failures"
  COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/check-scripts)
set_tests_properties("cuda: the GPU scripts carry on after failures" PROPERTIES LABELS cuda)

if(COPSE_CUDA)
  add_subdirectory(mock)
  add_test(NAME "cuda: no kernel spills registers"
    COMMAND ${CMAKE_COMMAND} -DREPORT=${PROJECT_BINARY_DIR}/devices/cuda/kernels.txt
      "-DARCHITECTURES=${COPSE_CUDA_ARCHITECTURES}" -P ${CMAKE_CURRENT_SOURCE_DIR}/check_spills.cmake)
  set_tests_properties("cuda: no kernel spills registers" PROPERTIES LABELS cuda)
endif()
