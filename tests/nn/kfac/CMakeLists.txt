copse_add_tests(kfac LABEL nn
  layer_test.cpp schedule_test.cpp shared_weights_test.cpp state_test.cpp)
target_link_libraries(test-kfac PRIVATE tsl::robin_map)
