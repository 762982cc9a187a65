copse_add_tests(export export_test.cpp)
target_link_libraries(test-export PRIVATE copse-op-cases nlohmann_json::nlohmann_json)
