# A release's folder is never changed. See docs/reference/compatibility.md.
copse_add_tests(compatibility LABEL samples
  checkpoints_test.cpp
  commands_test.cpp
  exported_models_test.cpp
  own_names_test.cpp
  v1_0/files.cpp
  v1_0/models.cpp
  v1_0/operations.cpp
  v1_0/running.cpp
  v1_1/files.cpp
  v1_1/operations.cpp
  v1_1/running.cpp)
add_dependencies(test-compatibility copse-tree-lstm)
target_link_libraries(test-compatibility PRIVATE copse-test-project Eigen3::Eigen)
target_compile_definitions(test-compatibility PRIVATE COPSE_RELEASES="${CMAKE_CURRENT_SOURCE_DIR}")
