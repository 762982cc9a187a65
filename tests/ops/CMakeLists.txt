add_library(copse-op-cases STATIC op_case.cpp op_spellings.cpp)
copse_compile_options(copse-op-cases)
target_compile_definitions(copse-op-cases PUBLIC COPSE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(copse-op-cases PUBLIC copse-test-main nlohmann_json::nlohmann_json
  tsl::robin_map)

copse_add_tests(ops
  autograd_test.cpp batching_test.cpp custom_op_test.cpp dropout_test.cpp every_op_test.cpp
  long_sums_test.cpp misuse_test.cpp refusals_test.cpp traced_test.cpp values_test.cpp
  ../devices/cpu/kernels_test.cpp)
target_link_libraries(test-ops PRIVATE copse-op-cases)
