target_sources(copse PRIVATE
  atomic_file.cpp
  binarize.cpp
  checkpoint.cpp
  input.cpp
  json.cpp
  parents.cpp
  parse_brackets.cpp
  parse_conllu.cpp
  parse_json.cpp
  splitter.cpp
  text.cpp
  tree.cpp
  tree_reader.cpp
  vocabulary.cpp
  word_vectors.cpp)
