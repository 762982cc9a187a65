// The program against an independent PyTorch implementation, whose results are the fixtures.

#include <bit>
#include <cstdint>

#include <copse/checkpoint.h>

#include "tests/samples/project.h"

namespace copse {
namespace {

constexpr std::pair<const char*, const char*> kModels[] = {{"binary", "binary.json"},
                                                           {"child-sum", "child_sum.json"}};

Json read_fixture(const char* name) {
  return Json::parse(read_file(std::filesystem::path(COPSE_FIXTURES) / name));
}

void append_little_endian(std::string& bytes, std::uint64_t value, int count) {
  for (int i = 0; i < count; ++i) bytes += static_cast<char>(value >> (8 * i));
}

/// The fixtures' weights are multiples of 1/128, which every type holds exactly.
void append_weight(std::string& bytes, float weight, std::string_view dtype) {
  const auto bits = std::bit_cast<std::uint32_t>(weight);
  if (dtype == "F32") return append_little_endian(bytes, bits, 4);
  if (dtype == "BF16") return append_little_endian(bytes, bits >> 16, 2);
  const std::uint32_t magnitude = weight == 0 ? 0 : ((bits & 0x7FFFFFFF) >> 13) - (112 << 10);
  append_little_endian(bytes, (bits >> 31 << 15) | magnitude, 2);
}

/// A safetensors file such as Python writes. The fixtures' words and labels are their own indices.
std::string exported(const Json& fixture, const char* model, std::string_view dtype) {
  Json header{{"__metadata__",
               {{"format_version", "1"},
                {"model", model},
                {"vocabulary", R"(["0", "1", "2", "3", "4", "5", "6", "7", "8"])"},
                {"labels", R"(["0", "1", "2", "3"])"}}}};
  std::string data;
  for (const auto& [name, tensor] : fixture["weights"].items()) {
    const std::size_t begin = data.size();
    for (const Json& weight : tensor["values"]) append_weight(data, weight, dtype);
    header[name] = {
        {"dtype", dtype}, {"shape", tensor["shape"]}, {"data_offsets", {begin, data.size()}}};
  }
  std::string file;
  append_little_endian(file, header.dump().size(), 8);
  return file + header.dump() + data;
}

doctest::Approx near(double expected) { return doctest::Approx(expected).epsilon(1e-5); }

TEST_CASE_FIXTURE(Project, "exported weights of any float type give PyTorch's logits and loss") {
  for (const auto& [model, file] : kModels) {
    const Json fixture = read_fixture(file);
    const std::string label = model;
    write("trees", fixture["trees"].dump());
    for (const std::string dtype : {"F32", "F16", "BF16"}) {
      INFO(label, " in ", dtype);
      write("model", exported(fixture, model, dtype));
      const auto predictions = json_lines(run("predict --checkpoint model --data trees").out);
      REQUIRE(predictions.size() == fixture["trees"].size());
      for (std::size_t tree = 0; tree < predictions.size(); ++tree) {
        const Json& expected = fixture["logits"][tree].back();
        for (std::size_t i = 0; i < expected.size(); ++i) {
          CHECK(predictions[tree]["logits"].at(i).get<double>() == near(expected[i]));
        }
      }
    }
    const double loss = json("profile --checkpoint model --data trees")["loss"];
    CHECK(loss == near(fixture["loss"]));
  }
}

TEST_CASE_FIXTURE(Project, "a step follows PyTorch's gradient, with L2 except on embeddings") {
  for (const auto& [model, file] : kModels) {
    const Json fixture = read_fixture(file);
    write("train.txt", fixture["trees"].dump());
    write("start", exported(fixture, model, "F32"));
    // A run that has yet to begin, but with the fixture's weights.
    train("--epochs 0 --optimizer sgd --learning-rate 1 --l2 0.25 --dropout 0");
    Checkpoint start = load_checkpoint(path("start"));
    start.metadata.merge(load_checkpoint(path("model.last")).metadata);
    save_checkpoint(path("start"), start);

    const Json report = json("train --train train.txt --resume start --epochs 1 --out model");
    CHECK(report["epochs"][0]["loss"].get<double>() == near(fixture["loss"]));
    for (const auto& [name, after] : load_checkpoint(path("model")).tensors) {
      const double l2 = name == "embedding.weight" ? 0 : 0.25;
      for (Index i = 0; i < after.size(); ++i) {
        const double before = start.tensors.at(name)[i];
        const double gradient = fixture["gradients"][name][i];
        CHECK(after[i] == near(before - gradient - l2 * before));
      }
    }
  }
}

}  // namespace
}  // namespace copse
