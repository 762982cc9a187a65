copse_add_tests(ops
  autograd_test.cpp batching_test.cpp custom_op_test.cpp dropout_test.cpp every_op_test.cpp
  kernels_test.cpp misuse_test.cpp refusals_test.cpp traced_test.cpp values_test.cpp
  op_case.cpp op_spellings.cpp)
target_compile_definitions(test-ops PRIVATE COPSE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(test-ops PRIVATE nlohmann_json::nlohmann_json)
