copse_add_tests(io
  binarize_test.cpp
  brackets_test.cpp
  checkpoint_test.cpp
  conllu_test.cpp
  deep_chain_test.cpp
  fold_test.cpp
  invalid_trees_test.cpp
  jsonl_test.cpp
  limits_test.cpp
  locale_test.cpp
  saved_files_test.cpp
  tree_reader_test.cpp
  tree_test.cpp
  treebank_test.cpp
  vocabulary_test.cpp
  word_vectors_test.cpp)
target_link_libraries(test-io PRIVATE ZLIB::ZLIB)
