add_library(copse-test-project STATIC process.cpp project.cpp)
copse_compile_options(copse-test-project)
target_link_libraries(copse-test-project PUBLIC copse-test-main nlohmann_json::nlohmann_json)
target_compile_definitions(copse-test-project PUBLIC COPSE_TREE_LSTM="$<TARGET_FILE:copse-tree-lstm>")

copse_add_tests(samples
  checkpoint_test.cpp
  command_line_test.cpp
  control_flow_test.cpp
  input_test.cpp
  molecules_test.cpp
  predict_test.cpp
  profile_test.cpp
  pytorch_test.cpp
  report_test.cpp
  resume_test.cpp
  small_programs_test.cpp
  train_test.cpp)
copse_start_first(samples
  "a very deep chain is read, trained on and predicted"
  "three splits of ESOL have a mean test RMSE of at most 0.72"
  "three epochs on the Stanford Sentiment Treebank match the reference")
add_dependencies(test-samples
  copse-custom-op copse-demo copse-event-stream copse-first-program copse-gru copse-molecules
  copse-search copse-serve-trees copse-shift-reduce copse-tagger copse-tree-lstm)
target_link_libraries(test-samples PRIVATE copse-test-project)
target_compile_definitions(test-samples PRIVATE
  COPSE_CUSTOM_OP="$<TARGET_FILE:copse-custom-op>"
  COPSE_DEMO="$<TARGET_FILE:copse-demo>"
  COPSE_EVENT_STREAM="$<TARGET_FILE:copse-event-stream>"
  COPSE_FIRST_PROGRAM="$<TARGET_FILE:copse-first-program>"
  COPSE_MOLECULES="$<TARGET_FILE:copse-molecules>"
  COPSE_PROJECT_VERSION="${PROJECT_VERSION}"
  COPSE_SEARCH="$<TARGET_FILE:copse-search>"
  COPSE_SERVE_TREES="$<TARGET_FILE:copse-serve-trees>"
  COPSE_SHIFT_REDUCE="$<TARGET_FILE:copse-shift-reduce>"
  COPSE_TAGGER="$<TARGET_FILE:copse-tagger>"
  COPSE_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  COPSE_GRU="$<TARGET_FILE:copse-gru>"
  COPSE_FIXTURES="${PROJECT_SOURCE_DIR}/tests/nn/fixtures")
