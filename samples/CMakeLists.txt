find_package(CLI11 CONFIG REQUIRED)

add_library(copse-samples-common STATIC
  common/console.cpp common/program.cpp common/progress_bar.cpp)
copse_compile_options(copse-samples-common)
target_include_directories(copse-samples-common PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(copse-samples-common PUBLIC copse::copse fmt::fmt)

function(copse_add_sample name)
  add_executable(${name} ${ARGN})
  copse_compile_options(${name})
  target_link_libraries(${name} PRIVATE copse-samples-common)
endfunction()

copse_add_sample(copse-custom-op custom_op.cpp)
copse_add_sample(copse-demo demo/expressions.cpp demo/main.cpp)
copse_add_sample(copse-event-stream event_stream.cpp)
copse_add_sample(copse-first-program first_program.cpp)
copse_add_sample(copse-gru gru.cpp)
copse_add_sample(copse-search search/main.cpp)
copse_add_sample(copse-serve-exported serve_exported.cpp)
copse_add_sample(copse-shift-reduce shift_reduce.cpp)
copse_add_sample(copse-tagger tagger/main.cpp)

copse_add_sample(copse-molecules molecules/main.cpp molecules/molecule.cpp)
target_link_libraries(copse-molecules PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

# The part that people copy. It needs nothing but Copse.
add_library(copse-tree-lstm-model STATIC tree_lstm/model/lexicon.cpp tree_lstm/model/model.cpp)
copse_compile_options(copse-tree-lstm-model)
target_include_directories(copse-tree-lstm-model PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(copse-tree-lstm-model PUBLIC copse::copse)

# Loads the trees and the checkpoint that a command line names, for the next two programs.
add_library(copse-tree-lstm-loading STATIC
  tree_lstm/cli/dataset.cpp tree_lstm/cli/pipeline.cpp tree_lstm/cli/tree_source.cpp)
copse_compile_options(copse-tree-lstm-loading)
target_link_libraries(copse-tree-lstm-loading PUBLIC copse-tree-lstm-model copse-samples-common)

add_executable(copse-serve-trees serve_trees/experiments.cpp serve_trees/main.cpp)
copse_compile_options(copse-serve-trees)
target_link_libraries(copse-serve-trees PRIVATE copse-tree-lstm-loading CLI11::CLI11)

add_executable(copse-tree-lstm
  tree_lstm/cli/command_line.cpp
  tree_lstm/cli/evaluate.cpp
  tree_lstm/cli/inspect.cpp
  tree_lstm/cli/main.cpp
  tree_lstm/cli/predict.cpp
  tree_lstm/cli/profile.cpp
  tree_lstm/cli/ranks.cpp
  tree_lstm/cli/report.cpp
  tree_lstm/cli/train.cpp
  tree_lstm/cli/trainer.cpp
  tree_lstm/cli/training_state.cpp)
copse_compile_options(copse-tree-lstm)
target_link_libraries(copse-tree-lstm PRIVATE
  copse-tree-lstm-loading CLI11::CLI11 nlohmann_json::nlohmann_json)
if(COPSE_MPI)
  target_link_libraries(copse-tree-lstm PRIVATE copse::mpi)
  set_source_files_properties(tree_lstm/cli/ranks.cpp PROPERTIES COMPILE_DEFINITIONS COPSE_MPI)
endif()
