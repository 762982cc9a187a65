#include "python/bindings/arrays.h"
#include "python/bindings/threads.h"

namespace copse::python {

void bind_files(nb::module_& module) {
  using File = const std::filesystem::path&;
  using Metadata = std::map<std::string, std::string>;
  module.def("_save_checkpoint", [](File path, const std::map<std::string, ArrayLike>& tensors,
                                    const Metadata& metadata) {
    const Checkpoint checkpoint{to_tensors(tensors), metadata};
    without_gil([&] { save_checkpoint(path, checkpoint); });
  });
  module.def("_load_checkpoint", [](File path, std::string_view skipped_prefix) {
    Checkpoint checkpoint;
    without_gil([&] { checkpoint = load_checkpoint(path, skipped_prefix); });
    return std::pair(to_arrays(std::move(checkpoint.tensors)), checkpoint.metadata);
  });
  module.def("check_writable", check_writable, "path"_a,
             "Raises now if a file could not be saved there later.");

  module.def(
      "read_word_vectors",
      [](File path, const Vocabulary& vocabulary, const ArrayLike& table) {
        Tensor tensor = to_tensor(table).to(DType::float32);
        Index found = 0;
        without_gil([&, words = vocabulary] { found = read_word_vectors(path, words, tensor); });
        return std::pair(to_array(std::move(tensor)), found);
      },
      "path"_a, "vocabulary"_a, "table"_a,
      "Returns a copy of `table` with the rows that a GloVe or word2vec text file has, and their "
      "number.");
  module.def(
      "extend_with_word_vectors",
      [](File path, Vocabulary& vocabulary, const ArrayLike& table,
         std::optional<Index> most_added) {
        Tensor tensor = to_tensor(table).to(DType::float32);
        Vocabulary words = vocabulary;
        Index found = 0;
        without_gil([&] {
          found = extend_with_word_vectors(path, words, tensor, most_added.value_or(INT64_MAX));
        });
        vocabulary = std::move(words);
        return std::pair(to_array(std::move(tensor)), found);
      },
      "path"_a, "vocabulary"_a, "table"_a, "most_added"_a = nb::none(),
      "The same, but it adds the file's other words to the vocabulary, and their rows to the "
      "table.");
}

}  // namespace copse::python
