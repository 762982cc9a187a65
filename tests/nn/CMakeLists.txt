copse_add_tests(nn
  cells_test.cpp layers_test.cpp optimizer_test.cpp parameter_set_test.cpp training_test.cpp
  tree_lstm_test.cpp)
target_compile_definitions(test-nn PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
target_link_libraries(test-nn PRIVATE nlohmann_json::nlohmann_json)

add_subdirectory(kfac)
